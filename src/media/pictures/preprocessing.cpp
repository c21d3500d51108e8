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

Cut centred(std::int64_t length, std::int64_t kept, bool rounds_to_even) {
  const double half = static_cast<double>(length - kept) / 2;
  if (!rounds_to_even) return {length, std::llrint(std::floor(half)), kept};
  return {length, half < 0 ? (length - kept) / 2 : std::llrint(half), kept};
}

}  // namespace

std::vector<std::uint8_t> Preprocessing::frame(const Tensor& image) const {
  const ImageSize whole = fitted(size_of(image), fit, resized);
  Rgb fill{};
  if (fit == Fit::contain) {
    std::ranges::transform(mean, fill.begin(), [](double share) {
      return static_cast<std::uint8_t>(std::lrint(255 * std::clamp(share, 0.0, 1.0)));
    });
  }
  return resize_and_crop(image, centred(whole.height, size.height, rounds_to_even),
                         centred(whole.width, size.width, rounds_to_even), filter, fill);
}

float Preprocessing::normalized(std::size_t channel, std::size_t pixel) const {
  return static_cast<float>(((static_cast<double>(pixel) * rescale) - mean[channel]) /
                            deviation[channel]);
}

std::string Preprocessing::describe() const {
  std::vector<std::string> steps;
  if (fit != Fit::none && fit != Fit::given) {
    steps.push_back(fmt::format("{} {}x{} ({})",
                                name_at(fit, {"", "stretch to", "cover", "fit in"}), resized.width,
                                resized.height, to_string(filter)));
  }
  if (fit != Fit::stretch || resized != size) {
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
