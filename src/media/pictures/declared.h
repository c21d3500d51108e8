#pragma once

#include <optional>
#include <string>

#include "media/pictures/preprocessing.h"
#include "models/model_files.h"

namespace ortune {

/// What the side files of transformers or timm say about a model's pictures, or else
/// Ultralytics' metadata.
struct DeclaredImages {
  /// Its `size` is zero if they give none.
  std::optional<Preprocessing> preprocessing;
  bool has_statistics = false;  ///< Whether its mean and deviation are declared too.
  bool has_crop = true;         ///< False if it leaves each picture a shape of its own.
  bool in_metadata = false;     ///< Its steps are known even if its size is not.
  std::string problem;          ///< What they say that ortune cannot follow.
};

DeclaredImages read_declared_images(const Model& model);

}  // namespace ortune
