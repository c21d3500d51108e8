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

struct RerankOptions {
  /// For query and document together, special tokens included. The longer of the two is cut first.
  std::optional<int> max_tokens;
  bool force_batching = false;  ///< As in EmbedOptions.
};

struct Ranked {
  std::size_t index = 0;  ///< Of the document.
  /// As sentence-transformers gives it: the sigmoid of `logit`, unless the model declares none.
  float score = 0;
  float logit = 0;
};

/// Scores documents against a query with a cross-encoder. Cheap to copy, and safe to call from
/// several threads.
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

  [[nodiscard]] int max_tokens() const noexcept;
  [[nodiscard]] const Configuration& configuration() const noexcept;
  /// A hash of everything that affects the scores beyond the `exact` tolerance.
  [[nodiscard]] std::string fingerprint() const;

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace ortune
