#pragma once

#include <array>
#include <string>
#include <vector>

#include "ortune/embedder.h"
#include "session/plan_store.h"
#include "tasks/names.h"
#include "tasks/text/dense.h"
#include "tasks/text/text_graph.h"
#include "tasks/text/tokenizer/tokenizer.h"

namespace ortune {

/// Everything between a text and its vector but the graph itself. It needs no runtime. To it, a
/// cross-encoder is a graph that pools a pair of texts into a vector of one number.
struct TextSpec {
  /// Settles what `options` leave open from the model's files, and logs what it had to assume.
  static TextSpec for_vectors(const Context& context, const Model& model,
                              const EmbedOptions& options);

  static TextSpec for_scores(const Model& model, std::optional<int> max_tokens);

  [[nodiscard]] TextRow row(std::string_view text) const;
  [[nodiscard]] TextRow pair_row(std::string_view query, std::string_view document) const;
  [[nodiscard]] const std::string& prompt_for(TextKind kind) const {
    return prompts[static_cast<std::size_t>(kind)];
  }
  /// As in TextRow, for the texts that start with this prompt.
  [[nodiscard]] std::size_t unpooled_tokens(const std::string& prompt) const;

  [[nodiscard]] TaskKey key() const;
  /// The graph output that the vectors are made from.
  [[nodiscard]] const std::string& output() const;

  TextGraph graph;
  Tokenizer tokenizer;
  std::string tokenizer_digest;
  Pooling pooling;
  bool normalize;
  int max_tokens;
  bool scores = false;
  std::vector<Dense> dense;
  std::size_t kept_dimensions = 0;  ///< 0 for all.
  std::array<std::string, 3> prompts;
  bool pools_prompt = true;
};

Settings text_defaults(int threads, Goal goal);

}  // namespace ortune
