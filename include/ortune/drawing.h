#pragma once

// This is part of `ortune::io`.

#include <filesystem>

#include "ortune/detector.h"

namespace ortune {

/// Writes a PNG file of `image`, which is uint8 RGB `[height, width, 3]`, with each object's box,
/// label and score. It loads the system's cairo, and names the package if there is none.
ORTUNE_API void draw_objects(const Tensor& image, const Detections& objects,
                             const std::filesystem::path& path);

}  // namespace ortune
