#pragma once

// A Conformer projects the same position encodings in each layer of each call. Those of a long
// input are projected once, when the graph is rewritten. A shorter input's are their middle rows.

#include <set>

#include "graph/kernels/kernels.h"

namespace ortune {

class PositionTables {
 public:
  PositionTables(Matcher& match, const Evaluator& evaluate, std::size_t panel)
      : match_(match), evaluate_(evaluate), panel_(panel) {}

  /// `positions` is an operand of RelativeAttention. Returns whether it has a row for each distance
  /// in both directions. If it is a linear layer's result, that layer becomes a PositionDense.
  bool take(const std::string& positions);

 private:
  Matcher& match_;
  const Evaluator& evaluate_;
  std::size_t panel_;
  std::set<std::string> taken_;
  std::map<std::string, std::string> encodings_;  ///< The constant for each layer's input.
};

}  // namespace ortune
