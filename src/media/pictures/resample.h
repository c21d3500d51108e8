#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ortune/classifier.h"
#include "ortune/tensor.h"

namespace ortune {

/// One axis of a picture: the length that it is resized to, and the part of that which is kept.
struct Cut {
  std::int64_t resized = 0;
  std::int64_t first = 0;  ///< Negative where the part is longer than the whole.
  std::int64_t count = 0;
};

using Rgb = std::array<std::uint8_t, 3>;

/// The RGB pixels that Pillow gives when it resizes `image` and then crops it; only those that are
/// kept are computed. Those beyond the picture are `fill`.
std::vector<std::uint8_t> resize_and_crop(const Tensor& image, const Cut& rows, const Cut& columns,
                                          Resample filter, Rgb fill);

}  // namespace ortune
