#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/embedder.h"

namespace ortune {

/// The terms of a vocabulary whose weight is not zero.
struct SparseVector {
  std::vector<std::int32_t> indices;  ///< Token ids, ascending.
  std::vector<float> values;
};

/// Turns texts into SPLADE's sparse vectors. Cheap to copy, and safe to call from several threads.
class ORTUNE_API SparseEmbedder {
 public:
  SparseEmbedder(const Context& context, const Model& model, const EmbedOptions& options = {},
                 const SessionOptions& session = {});

  /// `kind` picks the model's prompt, if it has any.
  [[nodiscard]] std::vector<SparseVector> embed(std::span<const std::string> texts,
                                                TextKind kind = TextKind::plain,
                                                EmbedStats* stats = nullptr) const;
  /// As Embedder::chunk(), for documents.
  [[nodiscard]] std::vector<Chunk> chunk(std::string_view text,
                                         const ChunkOptions& options = {}) const;

  /// The size of the vocabulary.
  [[nodiscard]] std::size_t dimensions() const noexcept;
  [[nodiscard]] const Configuration& configuration() const noexcept;
  /// As Embedder::fingerprint(), for documents.
  [[nodiscard]] std::string fingerprint() const;

 private:
  std::shared_ptr<LoadedEmbed> impl_;
};

}  // namespace ortune
