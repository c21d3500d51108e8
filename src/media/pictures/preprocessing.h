#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <utility>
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
  // These keep the aspect ratio and never crop, so Preprocessing::size may be left open.
  letterbox,     ///< As Ultralytics: fit in the size, in the middle of a grey frame.
  shorter_side,  ///< As DETR: the shorter side gets the size, unless the other would be too long.
  within,        ///< Fit in the size, rounding down.
  longer_side,   ///< As SAM: fit in the size, rounding to nearest.
  least_change,  ///< As DPT: the side that needs less scaling gets the size.
};

/// Where one picture lies in a model's input.
struct Framing {
  /// The input's size at the scale of the picture as it was given.
  [[nodiscard]] ImageSize input_in_given_pixels() const;

  ImageSize given;
  ImageSize resized;
  ImageSize margin;  ///< Above and left of the resized picture. Negative where that is cropped.
  ImageSize framed;  ///< After cropping, or with a frame of colour.
  ImageSize input;   ///< With any zeros below and right of that.
};

using Channels = std::array<double, 3>;

/// A resize, a centre crop, and then `(pixel * rescale - mean) / deviation`.
struct Preprocessing {
  [[nodiscard]] bool never_crops() const { return fit >= Fit::letterbox; }
  /// Throws unless `image` is uint8 `[height, width, 3]`, and can be brought to a size.
  [[nodiscard]] Framing framing(const Tensor& image) const;
  /// The same for a picture that frame() has made.
  [[nodiscard]] Framing framing_of_framed(const Tensor& image) const;
  /// The smallest and the largest input that is likely.
  [[nodiscard]] std::pair<ImageSize, ImageSize> size_range() const;
  /// Resizes and crops to Framing::framed, as RGB. Throws as framing() does.
  [[nodiscard]] std::vector<std::uint8_t> frame(const Tensor& image) const;
  /// The model's input for a pixel value in the red (0), green (1) or blue (2) channel.
  [[nodiscard]] float normalized(std::size_t channel, std::size_t pixel) const;
  /// A description that differs between any two Preprocessings that give different values.
  [[nodiscard]] std::string describe() const;

  Fit fit = Fit::stretch;
  ImageSize resized;
  ImageSize size;  ///< 0 if each picture has its own.
  Resample filter = Resample::bilinear;
  /// Round a fractional crop offset to even, as torchvision does. transformers rounds it down.
  bool rounds_to_even = false;
  double rescale = 1.0 / 255;
  Channels mean{0, 0, 0};
  Channels deviation{1, 1, 1};
  bool bgr = false;

  std::int64_t longest = kLongestSide;  ///< For Fit::shorter_side.
  std::int64_t multiple = 0;            ///< An input of its own size has sides that this divides.
  bool like_opencv = false;             ///< Resize as its INTER_LINEAR does, and not by `filter`.
};

}  // namespace ortune
