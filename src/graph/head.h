#pragma once

// A head fits the ends of a graph to a task. Unlike a rewrite it changes the inputs and outputs,
// and no recipe names it: it is attached whenever the graph is read.

#include <string>
#include <vector>

#include "base/json.h"
#include "graph/document.h"

namespace ortune {

struct Head {
  enum class Kind {
    part,    ///< Only `output` is computed, from only `inputs`.
    choice,  ///< The logit of `tokens[0]`, less that of any `tokens[1]`, at each position.
    splade,  ///< The logits, saturated and pooled over the positions that the mask `inputs[0]` has.
    // These pool the tokens' vectors over the positions that the mask `inputs[0]` has.
    mean,
    max,
    first,
    last,
  };
  static constexpr const char* kChoiceOutput = "ortune_choice";
  static constexpr const char* kSpladeOutput = "sparse_embedding";
  static constexpr const char* kPooledOutput = "pooled_embedding";

  /// What `graph` declares once it has this head.
  [[nodiscard]] GraphInfo signature(GraphInfo graph) const;
  /// Throws Error (`invalid_model`) if the graph does not allow it.
  void attach(Document& document) const;

  Kind kind = Kind::part;
  std::string output;  ///< The graph's own output that it starts from.
  std::vector<std::string> inputs;
  Ints tokens;
  // For `splade`.
  bool sums = false;   ///< Else it takes the maximum.
  int logarithms = 1;  ///< How often `log(1 + x)` follows the ReLU.
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Head, kind, output, inputs, tokens, sums, logarithms)

}  // namespace ortune
