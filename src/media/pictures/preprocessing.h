#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "media/pictures/resample.h"

namespace ortune {

inline constexpr std::int64_t kLongestSide = 8192;  ///< Of what a model is given.

struct ImageSize {
  std::int64_t height = 0;
  std::int64_t width = 0;

  friend bool operator==(const ImageSize&, const ImageSize&) = default;
};

/// How a picture is brought to a size.
enum class Fit {
  none,     ///< It is left as it is.
  stretch,  ///< Exactly, whatever its proportions.
  cover,    ///< In proportion, so that neither side is shorter.
  contain,  ///< In proportion, so that neither side is longer; the rest has the mean's colour.
  given,    ///< It must have that size already.
};

using Channels = std::array<double, 3>;

/// Resizing, cutting out the centre, and `(pixel * rescale - mean) / deviation`.
struct Preprocessing {
  /// The RGB pixels of `size`. Throws unless `image` is uint8 `[height, width, 3]`.
  [[nodiscard]] std::vector<std::uint8_t> frame(const Tensor& image) const;
  /// What the model gets for a pixel's red (0), green or blue.
  [[nodiscard]] float normalized(std::size_t channel, std::size_t pixel) const;
  /// Tells any two apart that give different values.
  [[nodiscard]] std::string describe() const;

  Fit fit = Fit::stretch;
  ImageSize resized;
  ImageSize size;
  Resample filter = Resample::bilinear;
  /// Where a crop cannot be centred, torchvision rounds its offset to even; transformers, down.
  bool rounds_to_even = false;
  double rescale = 1.0 / 255;
  Channels mean{0, 0, 0};
  Channels deviation{1, 1, 1};
  bool bgr = false;
};

}  // namespace ortune
