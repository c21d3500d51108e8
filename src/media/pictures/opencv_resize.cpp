// OpenCV's bilinear resize of 8-bit pixels, with its fixed-point format and its roundings.

#include <algorithm>
#include <cmath>

#include "media/pictures/resample.h"

namespace ortune {
namespace {

/// The two pixels that make a resized one, and their weights, which add up to 2048.
struct Neighbours {
  std::array<std::int64_t, 2> at;
  std::array<std::int32_t, 2> weights;
};

/// For the pixels of `cut` that lie inside the picture. Along a row, the edges are not blended.
std::vector<Neighbours> neighbours_of(const Cut& cut, std::int64_t length, bool along_row) {
  const double scale = 1 / (static_cast<double>(cut.resized) / static_cast<double>(length));
  std::vector<Neighbours> all;
  for (std::int64_t i = std::max<std::int64_t>(cut.first, 0);
       i < std::min(cut.first + cut.count, cut.resized); ++i) {
    const auto centre = static_cast<float>(((static_cast<double>(i) + 0.5) * scale) - 0.5);
    const auto first = static_cast<std::int64_t>(std::floor(centre));
    const float share =
        along_row && (first < 0 || first >= length - 1) ? 0 : centre - std::floor(centre);
    const auto weight = [](float part) {
      return static_cast<std::int32_t>(std::lrint(part * 2048));
    };
    all.push_back({{std::clamp<std::int64_t>(first, 0, length - 1),
                    std::clamp<std::int64_t>(first + 1, 0, length - 1)},
                   {weight(1 - share), weight(share)}});
  }
  return all;
}

}  // namespace

std::vector<std::uint8_t> resize_like_opencv(const Tensor& image, const Cut& rows,
                                             const Cut& columns, Rgb fill) {
  const std::int64_t width = image.shape()[1];
  const std::vector<Neighbours> across = neighbours_of(columns, width, true);
  std::vector<std::uint8_t> result(rows.count * columns.count * 3);
  for (std::size_t i = 0; i < result.size(); i += 3) std::ranges::copy(fill, &result[i]);
  const std::uint8_t* pixels = image.data<std::uint8_t>().data();
  std::int64_t y = std::max<std::int64_t>(0, -rows.first);
  for (const Neighbours& down : neighbours_of(rows, image.shape()[0], false)) {
    std::uint8_t* target =
        &result[((y++ * columns.count) + std::max<std::int64_t>(0, -columns.first)) * 3];
    const std::uint8_t* above = pixels + (down.at[0] * width * 3);
    const std::uint8_t* below = pixels + (down.at[1] * width * 3);
    for (const Neighbours& side : across) {
      for (std::int64_t channel = 0; channel < 3; ++channel) {
        const auto part = [&](const std::uint8_t* row, std::int32_t weight) {
          const auto blended =
              static_cast<std::uint32_t>((row[(side.at[0] * 3) + channel] * side.weights[0]) +
                                         (row[(side.at[1] * 3) + channel] * side.weights[1]));
          return (static_cast<std::uint32_t>(weight) * (blended >> 4U)) >> 16U;
        };
        *target++ = static_cast<std::uint8_t>(
            (part(above, down.weights[0]) + part(below, down.weights[1]) + 2) >> 2U);
      }
    }
  }
  return result;
}

}  // namespace ortune
