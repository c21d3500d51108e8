#pragma once

#include <array>
#include <string>
#include <vector>

#include "engine/plan_store.h"
#include "media/tokenizer/tokenizer.h"
#include "ortune/reranker.h"
#include "tasks/names.h"
#include "tasks/text/dense.h"
#include "tasks/text/prompts.h"
#include "tasks/text/text_graph.h"

namespace ortune {

/// Where texts are cut.
struct TextLimits {
  [[nodiscard]] int of(TextKind kind) const { return tokens[static_cast<std::size_t>(kind)]; }
  /// Throws Error (`invalid_input`) unless a text that is too long may be cut; `what` names it.
  void allow_cut(TextKind kind, std::string_view what) const;

  std::array<int, 3> tokens{};
  bool known = true;  ///< If not, they only say how far any model is safe to go.
  bool truncate = true;
};

/// Everything between a text and its vector but the graph itself. It needs no runtime. To it, a
/// cross-encoder is a graph that pools a pair of texts into a vector of one number.
struct TextSpec {
  /// Settles what `options` leave open from the model's files. Throws if those leave it open too.
  static TextSpec for_vectors(const Model& model, const EmbedOptions& options);

  static TextSpec for_scores(const Model& model, const RerankOptions& options);

  [[nodiscard]] TextRow row(std::string_view text, std::string_view prompt, TextKind kind) const;
  [[nodiscard]] TextRow pair_row(std::string_view query, std::string_view document) const;
  /// As in TextRow, for the texts that start with this prompt.
  [[nodiscard]] std::size_t unpooled_tokens(const std::string& prompt) const;

  [[nodiscard]] TaskKey key() const;
  /// The graph output that the vectors are made from.
  [[nodiscard]] const std::string& output() const;

  TextGraph graph;
  Tokenizer tokenizer;
  std::string tokenizer_digest;
  Pooling pooling = Pooling::graph;
  bool normalize = false;
  TextLimits limits;
  int max_tokens = 0;  ///< The largest of the limits.
  std::vector<Dense> dense;
  std::size_t kept_dimensions = 0;  ///< 0 for all.
  bool dimensions_asked = false;    ///< The model's own number may be more than there are.
  Prompts prompts;
  bool pools_prompt = true;
  // What the options chose. A cross-encoder's prompt goes before the query.
  TextKind first_kind = TextKind::plain;
  std::string first_prompt;

  bool scores = false;
  bool pair_types = true;            ///< The graph is told which text of a pair each token is from.
  bool gives_probabilities = false;  ///< The graph ends in the sigmoid itself.
  Activation activation;
};

/// For work that is only timed: `options` filled in, with a guess where the files say nothing.
EmbedOptions with_assumptions(const Context& context, const Model& model, EmbedOptions options,
                              bool scores);

Settings text_defaults(int threads, Goal goal);

}  // namespace ortune
