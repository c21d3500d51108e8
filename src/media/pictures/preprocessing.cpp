#include "media/pictures/preprocessing.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/names.h"
#include "ortune/error.h"

namespace ortune {
namespace {

ImageSize size_of(const Tensor& image) {
  const Shape& shape = image.shape();
  if (image.type() == DataType::uint8 && shape.size() == 3 && shape[2] == 3 && image.size() > 0) {
    return {shape[0], shape[1]};
  }
  throw Error(ErrorCode::invalid_input, "this tensor is not a picture",
              fmt::format("it is {} {}", to_string(image.type()), to_string(shape)),
              "pass uint8 [height, width, 3], with at least one pixel");
}

ImageSize fitted(ImageSize given, Fit fit, ImageSize wanted) {
  if (fit == Fit::none) return given;
  if (fit == Fit::given && given != wanted) {
    throw Error(
        ErrorCode::invalid_input,
        fmt::format("the model does not take a picture of {}x{}", given.width, given.height),
        fmt::format("its files set `do_resize` to false, and its size is {}x{}", wanted.width,
                    wanted.height),
        "resize the picture, or pass `--crop 1` to have that done");
  }
  if (fit == Fit::stretch || fit == Fit::given) return wanted;
  // When resizing the shorter side, transformers and timm round the longer one down. In other cases
  // timm rounds to nearest.
  if (fit == Fit::cover && wanted.height == wanted.width) {
    const std::int64_t shorter = std::min(given.height, given.width);
    return {wanted.height * given.height / shorter, wanted.width * given.width / shorter};
  }
  const double down = static_cast<double>(given.height) / static_cast<double>(wanted.height);
  const double across = static_cast<double>(given.width) / static_cast<double>(wanted.width);
  const double ratio = fit == Fit::cover ? std::min(down, across) : std::max(down, across);
  const auto scaled = [&](std::int64_t side) {
    return std::max<std::int64_t>(1, std::llrint(static_cast<double>(side) / ratio));
  };
  return {scaled(given.height), scaled(given.width)};
}

/// transformers' rule for DETR. `longest` is the limit of the longer side.
ImageSize by_shorter_side(ImageSize given, std::int64_t wanted, std::int64_t longest) {
  const auto shorter = static_cast<double>(std::min(given.height, given.width));
  const auto longer = static_cast<double>(std::max(given.height, given.width));
  auto side = static_cast<double>(wanted);
  if (longer / shorter * side > static_cast<double>(longest)) {
    side = static_cast<double>(longest) * shorter / longer;
  }
  if (std::nearbyint(side) == shorter) return given;
  const ImageSize wide{std::llrint(side), static_cast<std::int64_t>(side * longer / shorter)};
  return given.width < given.height ? ImageSize{wide.width, wide.height} : wide;
}

/// For the fits that never crop.
ImageSize uncropped(const Preprocessing& steps, ImageSize given) {
  const std::int64_t step = std::max<std::int64_t>(1, steps.multiple);
  if (steps.fit == Fit::shorter_side) {
    const ImageSize sides = by_shorter_side(given, steps.resized.height, steps.longest);
    return {std::max(step, sides.height / step * step), std::max(step, sides.width / step * step)};
  }
  const double down = static_cast<double>(steps.resized.height) / static_cast<double>(given.height);
  const double across = static_cast<double>(steps.resized.width) / static_cast<double>(given.width);
  const double nearer = std::abs(1 - across) < std::abs(1 - down) ? across : down;
  const auto scaled = [&](std::int64_t side) -> std::int64_t {
    const auto length = static_cast<double>(side);
    if (steps.fit == Fit::least_change) {
      return std::max<std::int64_t>(1, std::llrint(nearer * length / static_cast<double>(step))) *
             step;
    }
    const double exact = std::min(down, across) * length;
    if (steps.fit == Fit::letterbox) return std::max<std::int64_t>(1, std::llrint(exact));
    return std::max<std::int64_t>(
        1, std::llrint(std::floor(exact + (steps.fit == Fit::within ? 0 : 0.5))));
  };
  return {scaled(given.height), scaled(given.width)};
}

std::int64_t start_of_crop(std::int64_t length, std::int64_t kept, bool rounds_to_even) {
  const double half = static_cast<double>(length - kept) / 2;
  if (!rounds_to_even) return std::llrint(std::floor(half));
  return half < 0 ? (length - kept) / 2 : std::llrint(half);
}

}  // namespace

ImageSize Framing::input_in_given_pixels() const {
  return {std::max<std::int64_t>(1, input.height * given.height / resized.height),
          std::max<std::int64_t>(1, input.width * given.width / resized.width)};
}

Framing Preprocessing::framing(const Tensor& image) const {
  const ImageSize given = size_of(image);
  if (!never_crops()) {
    const ImageSize whole = fitted(given, fit, resized);
    return {given,
            whole,
            {-start_of_crop(whole.height, size.height, rounds_to_even),
             -start_of_crop(whole.width, size.width, rounds_to_even)},
            size,
            size};
  }
  const ImageSize whole = uncropped(*this, given);
  ImageSize input = size.height > 0 ? size : whole;
  if (whole.height > std::min(input.height, kLongestSide) ||
      whole.width > std::min(input.width, kLongestSide)) {
    throw Error(
        ErrorCode::invalid_input,
        fmt::format("the model does not take a picture of {}x{}", given.width, given.height),
        fmt::format("its preprocessor would make it {}x{}", whole.width, whole.height),
        "crop it to more usual proportions");
  }
  if (fit != Fit::letterbox) return {given, whole, {}, whole, input};
  if (size.height == 0) {
    input = {whole.height + ((resized.height - whole.height) % multiple),
             whole.width + ((resized.width - whole.width) % multiple)};
  }
  return {given,
          whole,
          {(input.height - whole.height) / 2, (input.width - whole.width) / 2},
          input,
          input};
}

Framing Preprocessing::framing_of_framed(const Tensor& image) const {
  const ImageSize own = size_of(image);
  return {own, own, {}, own, size.height > 0 ? size : own};
}

std::pair<ImageSize, ImageSize> Preprocessing::size_range() const {
  constexpr std::int64_t kShortest = 32;
  if (size.height > 0) return {size, size};
  const std::int64_t least = multiple > 1 ? multiple : kShortest;
  return {{least, least}, fit == Fit::shorter_side ? ImageSize{longest, longest} : resized};
}

std::vector<std::uint8_t> Preprocessing::frame(const Tensor& image) const {
  const Framing place = framing(image);
  Rgb fill{};
  if (fit == Fit::letterbox) fill.fill(114);
  if (fit == Fit::contain) {
    std::ranges::transform(mean, fill.begin(), [](double share) {
      return static_cast<std::uint8_t>(std::lrint(255 * std::clamp(share, 0.0, 1.0)));
    });
  }
  const Cut rows{place.resized.height, -place.margin.height, place.framed.height};
  const Cut columns{place.resized.width, -place.margin.width, place.framed.width};
  return like_opencv ? resize_like_opencv(image, rows, columns, fill)
                     : resize_and_crop(image, rows, columns, filter, fill);
}

float Preprocessing::normalized(std::size_t channel, std::size_t pixel) const {
  return static_cast<float>(((static_cast<double>(pixel) * rescale) - mean[channel]) /
                            deviation[channel]);
}

std::string Preprocessing::describe() const {
  std::vector<std::string> steps;
  if (fit != Fit::none && fit != Fit::given) {
    steps.push_back(fmt::format(
        "{} {}x{} ({})",
        name_at(fit, {"", "stretch to", "cover", "fit in", "", "letterbox in", "shorter side to",
                      "round down into", "round into", "scale least to"}),
        resized.width, resized.height, like_opencv ? "OpenCV's linear" : to_string(filter)));
  }
  if (never_crops()) {
    if (fit == Fit::shorter_side) steps.push_back(fmt::format("at most {}", longest));
    if (size.height > 0) steps.push_back(fmt::format("pad to {}x{}", size.width, size.height));
    if (size.height == 0 && multiple > 1) steps.push_back(fmt::format("multiples of {}", multiple));
  } else if (fit != Fit::stretch || resized != size) {
    steps.push_back(fmt::format("crop {}x{}{}", size.width, size.height,
                                rounds_to_even ? " as torchvision does" : ""));
  }
  steps.push_back(fmt::format("divide by {:g}", 1 / rescale));
  steps.push_back(fmt::format("mean {:g}", fmt::join(mean, ",")));
  steps.push_back(fmt::format("std {:g}", fmt::join(deviation, ",")));
  if (bgr) steps.emplace_back("BGR");
  return fmt::to_string(fmt::join(steps, "; "));
}

}  // namespace ortune
