#include "ortune/sparse_embedder.h"

#include "tasks/embed/loaded_embed.h"
#include "tasks/embed/options.h"
#include "tasks/list.h"

namespace ortune {

SparseEmbedder::SparseEmbedder(const Context& context, const Model& model,
                               const EmbedOptions& options, const SessionOptions& session)
    : impl_(load_as<LoadedEmbed>(embed_sparse_task(), context, model, options, session)) {}

std::vector<SparseVector> SparseEmbedder::embed(std::span<const std::string> texts, TextKind kind,
                                                EmbedStats* stats) const {
  std::vector<SparseVector> all;
  for (Result& each : impl_->results(texts, kind, stats)) {
    all.push_back(std::get<SparseVector>(std::move(each)));
  }
  return all;
}

std::vector<Chunk> SparseEmbedder::chunk(std::string_view text, const ChunkOptions& options) const {
  return impl_->call_for(TextKind::document).chunk(text, options);
}

std::size_t SparseEmbedder::dimensions() const noexcept { return impl_->width(); }
const Configuration& SparseEmbedder::configuration() const noexcept {
  return impl_->configuration();
}
std::string SparseEmbedder::fingerprint() const {
  return impl_->call_for(TextKind::document).fingerprint();
}

}  // namespace ortune
