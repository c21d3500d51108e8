#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ortune/classifier.h"
#include "ortune/tensor.h"

namespace ortune {

/// One axis of a resize and crop: the resized length, and the range of it that is kept.
struct Cut {
  std::int64_t resized = 0;
  std::int64_t first = 0;  ///< Negative if the crop is longer than the resized image.
  std::int64_t count = 0;
};

using Rgb = std::array<std::uint8_t, 3>;

/// Resizes and crops `image` to RGB pixels identical to Pillow's, computing only those that are
/// kept. Pixels outside the image are set to `fill`.
std::vector<std::uint8_t> resize_and_crop(const Tensor& image, const Cut& rows, const Cut& columns,
                                          Resample filter, Rgb fill);

/// The same with the pixels of OpenCV's INTER_LINEAR, which does not antialias.
std::vector<std::uint8_t> resize_like_opencv(const Tensor& image, const Cut& rows,
                                             const Cut& columns, Rgb fill);

}  // namespace ortune
