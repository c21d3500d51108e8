#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/embedder.h"

namespace ortune {

/// Gives a vector for each token of a text, as ColBERT and other late-interaction models do. Cheap
/// to copy, and safe to call from several threads.
class ORTUNE_API TokenEmbedder {
 public:
  TokenEmbedder(const Context& context, const Model& model, const EmbedOptions& options = {},
                const SessionOptions& session = {});

  /// For each text, float32 `[tokens, dimensions()]`. A query and a document get other markers and
  /// lengths, and a plain text counts as a document.
  [[nodiscard]] std::vector<Tensor> embed(std::span<const std::string> texts, TextKind kind,
                                          EmbedStats* stats = nullptr) const;
  /// As Embedder::chunk(), for documents.
  [[nodiscard]] std::vector<Chunk> chunk(std::string_view text,
                                         const ChunkOptions& options = {}) const;

  [[nodiscard]] std::size_t dimensions() const noexcept;
  [[nodiscard]] const Configuration& configuration() const noexcept;
  /// As Embedder::fingerprint(), for documents.
  [[nodiscard]] std::string fingerprint() const;

 private:
  std::shared_ptr<LoadedEmbed> impl_;
};

/// The sum, over the query's vectors, of each one's largest dot product with the document's. It is
/// 0 if either has none. Throws Error (`invalid_argument`) unless both are matrices of one width.
ORTUNE_API float max_sim(const Tensor& query, const Tensor& document);

}  // namespace ortune
