#include "media/pictures/resample.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/names.h"

namespace ortune {
namespace {

// To match Pillow exactly, this uses its fixed-point format and rounds to uint8 between passes.
constexpr unsigned kFractionBits = 22;
constexpr std::int32_t kOne = 1U << kFractionBits;

double sinc(double x) {
  return x == 0 ? 1 : std::sin(x * std::numbers::pi) / (x * std::numbers::pi);
}

double radius_of(Resample filter) {
  if (filter == Resample::lanczos) return 3;
  if (filter == Resample::bicubic) return 2;
  return filter == Resample::box ? 0.5 : 1;
}

double weight_at(Resample filter, double offset) {
  if (filter == Resample::box) return offset > -0.5 && offset <= 0.5 ? 1 : 0;
  const double x = std::abs(offset);
  if (x >= radius_of(filter)) return 0;
  if (filter == Resample::bilinear) return 1 - x;
  if (filter == Resample::lanczos) return sinc(x) * sinc(x / 3);
  if (filter == Resample::hamming) {
    return sinc(x) * (0.54 + (0.46 * std::cos(x * std::numbers::pi)));
  }
  // Keys' cubic, with a = -0.5.
  return x < 1 ? (((1.5 * x) - 2.5) * x * x) + 1 : (((((x - 5) * x) + 8) * x) - 4) * -0.5;
}

/// The consecutive pixels that make one resized pixel.
struct Taps {
  std::int64_t first = 0;
  std::vector<std::int32_t> weights;

  [[nodiscard]] std::int64_t end() const { return first + std::ssize(weights); }
};

Taps taps_at(std::int64_t position, std::int64_t length, std::int64_t resized, Resample filter) {
  const double scale = static_cast<double>(length) / static_cast<double>(resized);
  const double centre = (static_cast<double>(position) + 0.5) * scale;
  if (length == resized) return {position, {kOne}};
  if (filter == Resample::nearest) {
    // Accumulate as Pillow does, because its rounding decides a centre that falls on a pixel edge.
    double at = scale / 2;
    for (std::int64_t i = 0; i < position; ++i) at += scale;
    return {std::min(static_cast<std::int64_t>(at), length - 1), {kOne}};
  }
  const double stretch = std::max(scale, 1.0);
  const double reach = radius_of(filter) * stretch;
  const auto nearest_edge = [&](double at) {
    return std::clamp<std::int64_t>(std::llround(at), 0, length);
  };
  Taps taps{.first = nearest_edge(centre - reach)};
  std::vector<double> exact(nearest_edge(centre + reach) - taps.first);
  for (std::int64_t at = taps.first; double& weight : exact) {
    weight = weight_at(filter, (static_cast<double>(at++) - centre + 0.5) * (1 / stretch));
  }
  const double sum = std::accumulate(exact.begin(), exact.end(), 0.0);
  taps.weights.reserve(exact.size());
  for (const double weight : exact) {
    taps.weights.push_back(
        static_cast<std::int32_t>(std::lround(weight / (sum == 0 ? 1 : sum) * kOne)));
  }
  return taps;
}

/// For the pixels of `cut` that lie inside the picture.
std::vector<Taps> taps_of(const Cut& cut, std::int64_t length, Resample filter) {
  std::vector<Taps> taps;
  taps.reserve(cut.count);
  const std::int64_t end = std::min(cut.first + cut.count, cut.resized);
  for (std::int64_t at = std::max<std::int64_t>(cut.first, 0); at < end; ++at) {
    taps.push_back(taps_at(at, length, cut.resized, filter));
  }
  return taps;
}

std::uint8_t to_byte(std::int32_t sum) {
  return static_cast<std::uint8_t>(std::clamp((sum + (kOne / 2)) / kOne, 0, 255));
}

void resize_row(const std::uint8_t* row, const std::vector<Taps>& columns, std::uint8_t* target) {
  for (const Taps& taps : columns) {
    const std::uint8_t* pixel = row + (taps.first * 3);
    std::int32_t red = 0;
    std::int32_t green = 0;
    std::int32_t blue = 0;
    for (const std::int32_t weight : taps.weights) {
      red += pixel[0] * weight;
      green += pixel[1] * weight;
      blue += pixel[2] * weight;
      pixel += 3;
    }
    *target++ = to_byte(red);
    *target++ = to_byte(green);
    *target++ = to_byte(blue);
  }
}

std::vector<std::uint8_t> across_then_down(const Tensor& image, const Cut& rows, const Cut& columns,
                                           Resample filter, Rgb fill) {
  const std::int64_t width = image.shape()[1];
  const std::vector<Taps> across = taps_of(columns, width, filter);
  const std::vector<Taps> down = taps_of(rows, image.shape()[0], filter);
  const std::int64_t row_bytes = std::ssize(across) * 3;

  const std::int64_t top = down.front().first;
  std::vector<std::uint8_t> narrowed((down.back().end() - top) * row_bytes);
  const std::uint8_t* pixels = image.data<std::uint8_t>().data();
  for (std::int64_t y = top; y < down.back().end(); ++y) {
    resize_row(pixels + (y * width * 3), across, &narrowed[(y - top) * row_bytes]);
  }

  std::vector<std::uint8_t> result(rows.count * columns.count * 3);
  if (std::ssize(down) < rows.count || std::ssize(across) < columns.count) {
    for (std::size_t i = 0; i < result.size(); ++i) result[i] = fill[i % 3];
  }
  const auto margin = [](const Cut& cut) { return std::max<std::int64_t>(0, -cut.first); };
  std::vector<std::int32_t> sums(row_bytes);
  for (std::int64_t y = margin(rows); const Taps& taps : down) {
    std::ranges::fill(sums, 0);
    const std::uint8_t* source = &narrowed[(taps.first - top) * row_bytes];
    for (const std::int32_t weight : taps.weights) {
      for (std::int32_t& sum : sums) sum += *source++ * weight;
    }
    std::ranges::transform(sums, &result[((y++ * columns.count) + margin(columns)) * 3], to_byte);
  }
  return result;
}

}  // namespace

std::string_view to_string(Resample resample) noexcept {
  return name_at(resample, {"nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"});
}

std::vector<std::uint8_t> resize_and_crop(const Tensor& image, const Cut& rows, const Cut& columns,
                                          Resample filter, Rgb fill) {
  const std::int64_t height = image.shape()[0];
  const std::int64_t width = image.shape()[1];
  // Pillow 13 resizes vertically first when that is much cheaper, and the order affects rounding.
  if (height <= rows.resized || height - rows.resized <= 2 * (width - columns.resized)) {
    return across_then_down(image, rows, columns, filter, fill);
  }
  const std::vector<std::uint8_t> flattened =
      across_then_down(image, rows, {width, 0, width}, filter, fill);
  return across_then_down(Tensor::view(flattened, {rows.count, width, 3}),
                          {rows.count, 0, rows.count}, columns, filter, fill);
}

}  // namespace ortune
