#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "media/pictures/resample.h"

namespace ortune {

inline constexpr std::int64_t kLongestSide = 8192;  ///< The limit for a side of a model's input.

struct ImageSize {
  std::int64_t height = 0;
  std::int64_t width = 0;

  friend bool operator==(const ImageSize&, const ImageSize&) = default;
};

/// How a picture is brought to a size.
enum class Fit {
  none,     ///< It is left as it is.
  stretch,  ///< Resize to exactly that size, ignoring the aspect ratio.
  cover,    ///< Keep the aspect ratio, so that neither side is shorter.
  contain,  ///< Keep the aspect ratio, so that neither side is longer; pad with the mean colour.
  given,    ///< It must have that size already.
};

using Channels = std::array<double, 3>;

/// A resize, a centre crop, and then `(pixel * rescale - mean) / deviation`.
struct Preprocessing {
  /// Resizes and crops to `size`, as RGB. Throws unless `image` is uint8 `[height, width, 3]`.
  [[nodiscard]] std::vector<std::uint8_t> frame(const Tensor& image) const;
  /// The model's input for a pixel value in the red (0), green (1) or blue (2) channel.
  [[nodiscard]] float normalized(std::size_t channel, std::size_t pixel) const;
  /// A description that differs between any two Preprocessings that give different values.
  [[nodiscard]] std::string describe() const;

  Fit fit = Fit::stretch;
  ImageSize resized;
  ImageSize size;
  Resample filter = Resample::bilinear;
  /// Round a fractional crop offset to even, as torchvision does. transformers rounds it down.
  bool rounds_to_even = false;
  double rescale = 1.0 / 255;
  Channels mean{0, 0, 0};
  Channels deviation{1, 1, 1};
  bool bgr = false;
};

}  // namespace ortune
