#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "ortune/classifier.h"
#include "ortune/embedder.h"

namespace ortune {

/// What is unset comes from the model's files.
struct ImageEmbedOptions {
  // As in ClassifyOptions.
  std::optional<int> image_size;
  std::optional<double> crop;
  std::optional<bool> keep_aspect;
  std::optional<Resample> resample;
  std::optional<std::array<double, 3>> mean;
  std::optional<std::array<double, 3>> deviation;
  std::optional<bool> bgr;

  /// `cls`, `mean` or `max`, over the patches or the places of a feature map; or `graph`.
  std::optional<Pooling> pooling;
  std::optional<bool> normalize;  ///< By default, true.
};

/// Turns pictures, each uint8 RGB `[height, width, 3]` of any size, into vectors. For a model with
/// two towers, an Embedder of the same Model puts texts into the same space. Cheap to copy, and
/// safe to call from several threads.
class ORTUNE_API ImageEmbedder {
 public:
  ImageEmbedder(const Context& context, const Model& model, const ImageEmbedOptions& options = {},
                const SessionOptions& session = {});

  /// Returns float32 `[images.size(), dimensions()]`.
  [[nodiscard]] Tensor embed(std::span<const Tensor> images) const;

  [[nodiscard]] std::size_t dimensions() const noexcept;
  [[nodiscard]] const Configuration& configuration() const noexcept;
  /// As Embedder::fingerprint().
  [[nodiscard]] std::string fingerprint() const;

 private:
  std::shared_ptr<LoadedTask> impl_;
};

}  // namespace ortune
