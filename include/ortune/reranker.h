#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/context.h"
#include "ortune/embedder.h"
#include "ortune/export.h"
#include "ortune/model.h"
#include "ortune/session_options.h"

namespace ortune {

class LoadedText;

struct RerankOptions {
  /// Those of `options` that a reranker has too.
  static RerankOptions from(const EmbedOptions& options) {
    return {options.max_tokens, options.force_batching, options.truncate};
  }

  /// For query and document together, special tokens included. The longer of the two is cut first.
  std::optional<int> max_tokens;
  bool force_batching = false;  ///< As in EmbedOptions.
  bool truncate = true;         ///< As in EmbedOptions.
  /// What makes a document relevant, for a model that takes that. It replaces the model's prompt.
  std::optional<std::string> instruction;
  /// `qwen3`, or a chat template in Jinja. It replaces the model's own.
  std::string pair_template;
};

struct Ranked {
  std::size_t index = 0;  ///< Of the document.
  /// As sentence-transformers gives it: the model's activation of `logit`, by default a sigmoid.
  /// For late interaction, it is max_sim().
  float score = 0;
  /// For late interaction, its sigmoid is the mean of the best cosines, scaled to lie in 0 to 1.
  float logit = 0;
  bool truncated = false;  ///< The pair was cut at max_tokens().
};

/// Scores documents against a query with a cross-encoder, a causal model or late interaction. Cheap
/// to copy, and safe to call from several threads.
class ORTUNE_API Reranker {
 public:
  Reranker(const Context& context, const Model& model, const RerankOptions& options = {},
           const SessionOptions& session = {});

  /// In the order of `documents`.
  [[nodiscard]] std::vector<Ranked> score(std::string_view query,
                                          std::span<const std::string> documents,
                                          EmbedStats* stats = nullptr) const;
  /// The best first. Documents with equal scores keep their order.
  [[nodiscard]] std::vector<Ranked> rank(std::string_view query,
                                         std::span<const std::string> documents,
                                         EmbedStats* stats = nullptr) const;

  /// How many tokens the model is given for a pair. It runs only the tokenizer, and that on no more
  /// of a long document than it needs.
  [[nodiscard]] std::size_t count_tokens(std::string_view query, std::string_view document,
                                         bool* truncated = nullptr) const;

  [[nodiscard]] int max_tokens() const noexcept;
  [[nodiscard]] const Configuration& configuration() const noexcept;
  /// A hash of everything that affects the scores beyond the `exact` tolerance.
  [[nodiscard]] std::string fingerprint() const;

 private:
  std::shared_ptr<LoadedText> impl_;
};

}  // namespace ortune
