#include "ortune/image_embedder.h"

#include "base/copy.h"
#include "tasks/embed_image/options.h"
#include "tasks/list.h"
#include "tasks/pictures/loaded_pictures.h"

namespace ortune {

ImageEmbedder::ImageEmbedder(const Context& context, const Model& model,
                             const ImageEmbedOptions& options, const SessionOptions& session)
    : impl_(load_as<LoadedTask>(embed_image_task(), context, model, options, session)) {}

Tensor ImageEmbedder::embed(std::span<const Tensor> images) const {
  Tensor vectors(DataType::float32, {std::ssize(images), static_cast<std::int64_t>(dimensions())});
  auto end = vectors.mutable_data<float>().begin();
  for (const Result& each : results_for(*impl_, images)) {
    end = copy_block(std::get<Embedding>(each), end);
  }
  return vectors;
}

std::size_t ImageEmbedder::dimensions() const noexcept { return impl_->width(); }
const Configuration& ImageEmbedder::configuration() const noexcept {
  return impl_->configuration();
}
std::string ImageEmbedder::fingerprint() const { return impl_->call({}).fingerprint(); }

}  // namespace ortune
