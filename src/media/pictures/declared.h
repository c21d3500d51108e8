#pragma once

#include <optional>
#include <string>

#include "media/pictures/preprocessing.h"
#include "models/model_files.h"

namespace ortune {

/// What the side files of transformers or timm say about an image classifier.
struct DeclaredImages {
  /// Its `size` is zero if they give none.
  std::optional<Preprocessing> preprocessing;
  bool has_statistics = false;  ///< Whether its mean and deviation are declared too.
  bool has_crop = true;         ///< False if it leaves each picture a shape of its own.
  std::string problem;          ///< What they say that ortune cannot follow.
};

DeclaredImages read_declared_images(const ModelFiles& files);

}  // namespace ortune
