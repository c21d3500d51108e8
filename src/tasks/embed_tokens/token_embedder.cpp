#include "ortune/token_embedder.h"

#include "tasks/embed/loaded_embed.h"
#include "tasks/embed/options.h"
#include "tasks/list.h"

namespace ortune {

TokenEmbedder::TokenEmbedder(const Context& context, const Model& model,
                             const EmbedOptions& options, const SessionOptions& session)
    : impl_(load_as<LoadedEmbed>(embed_tokens_task(), context, model, options, session)) {}

std::vector<Tensor> TokenEmbedder::embed(std::span<const std::string> texts, TextKind kind,
                                         EmbedStats* stats) const {
  std::vector<Tensor> all;
  for (const Result& each : impl_->results(texts, kind, stats)) {
    all.push_back(std::get<TokenVectors>(each).vectors);
  }
  return all;
}

std::vector<Chunk> TokenEmbedder::chunk(std::string_view text, const ChunkOptions& options) const {
  return impl_->call_for(TextKind::document).chunk(text, options);
}

std::size_t TokenEmbedder::dimensions() const noexcept { return impl_->width(); }
const Configuration& TokenEmbedder::configuration() const noexcept {
  return impl_->configuration();
}
std::string TokenEmbedder::fingerprint() const {
  return impl_->call_for(TextKind::document).fingerprint();
}

}  // namespace ortune
