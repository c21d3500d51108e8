#pragma once

#include <string_view>

#include "ortune/tensor.h"

namespace ortune {

inline constexpr std::string_view kExifPrefix("Exif\0\0", 6);

/// The Orientation tag, 1 to 8, of EXIF data, with or without that prefix; 1 if it is absent or
/// cannot be read.
int exif_orientation(std::string_view tiff);

/// Rotates and flips a uint8 `[height, width, 3]` image according to its EXIF orientation.
Tensor upright(const Tensor& stored, int orientation);

}  // namespace ortune
