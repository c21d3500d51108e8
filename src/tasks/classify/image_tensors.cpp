#include "tasks/classify/image_tensors.h"

#include <algorithm>
#include <array>
#include <random>

#include "base/copy.h"
#include "base/half.h"

namespace ortune {
namespace {

/// Replaces red by the luma of ITU-R 601, rounded as in Pillow.
void make_grey(std::vector<std::uint8_t>& rgb) {
  for (std::size_t at = 0; at < rgb.size(); at += 3) {
    rgb[at] = static_cast<std::uint8_t>(
        ((rgb[at] * 19595U) + (rgb[at + 1] * 38470U) + (rgb[at + 2] * 7471U) + 0x8000U) >> 16U);
  }
}

template <class Encode>
void lay_out(const ImageSpec& spec, const std::vector<std::uint8_t>& rgb, const Tensor& row,
             Encode encode) {
  using Element = decltype(encode(0.F));
  auto* target = reinterpret_cast<Element*>(row.mutable_bytes().data());
  const auto channels = static_cast<std::size_t>(spec.graph.channels);
  const std::size_t pixels = rgb.size() / 3;
  const std::size_t step = spec.graph.channels_last ? channels : 1;
  for (std::size_t channel = 0; channel < channels; ++channel) {
    const std::size_t source = spec.preprocessing.bgr ? channels - 1 - channel : channel;
    std::array<Element, 256> values{};
    for (std::size_t level = 0; level < values.size(); ++level) {
      values[level] = encode(spec.preprocessing.normalized(source, level));
    }
    Element* plane = target + (spec.graph.channels_last ? channel : channel * pixels);
    for (std::size_t i = 0; i < pixels; ++i) plane[i * step] = values[rgb[(i * 3) + source]];
  }
}

}  // namespace

Tensor image_input(const ImageSpec& spec, const Picture& picture) {
  std::vector<std::uint8_t> rgb;
  if (picture.resized) {
    const auto pixels = picture.pixels.data<std::uint8_t>();
    rgb.assign(pixels.begin(), pixels.end());
  } else {
    rgb = spec.preprocessing.frame(picture.pixels);
  }
  if (spec.graph.channels == 1) make_grey(rgb);
  const Tensor input(spec.graph.type, spec.graph.shape(1, spec.preprocessing.size));
  if (spec.graph.type == DataType::float32) {
    lay_out(spec, rgb, input, [](float value) { return value; });
  } else if (spec.graph.type == DataType::float16) {
    lay_out(spec, rgb, input, to_half);
  } else {
    lay_out(spec, rgb, input, [](float value) { return static_cast<std::uint8_t>(value); });
  }
  return input;
}

Tensors image_batch(const ImageSpec& spec, std::span<const Tensor> inputs) {
  const std::int64_t rows = std::max<std::int64_t>(spec.graph.rows, std::ssize(inputs));
  if (rows == 1) return {{spec.graph.input, inputs[0]}};
  const Tensor batch(spec.graph.type, spec.graph.shape(rows, spec.preprocessing.size));
  auto end = batch.mutable_bytes().begin();
  for (std::int64_t row = 0; row < rows; ++row) {
    end = copy_block(inputs[row % std::ssize(inputs)].bytes(), end);
  }
  return {{spec.graph.input, batch}};
}

Tensor generate_image(std::size_t index) {
  constexpr std::int64_t kSide = 256;
  constexpr int kDiscs = 24;
  // The engine's sequence is the same everywhere, unlike those of the standard's distributions.
  std::mt19937 random(static_cast<std::uint32_t>(index));
  const auto below = [&](std::int64_t limit) {
    return static_cast<std::int64_t>(random()) % limit;
  };
  Tensor image(DataType::uint8, {kSide, kSide, 3});
  const auto pixels = image.mutable_data<std::uint8_t>();
  for (int disc = 0; disc < kDiscs; ++disc) {
    const std::array<std::int64_t, 6> drawn{below(176),   below(176),   below(176),
                                            below(kSide), below(kSide), below(kSide / 4)};
    const std::int64_t radius = disc == 0 ? 2 * kSide : drawn[5];  // The first is the background.
    for (std::int64_t at = 0; at < kSide * kSide; ++at) {
      const std::int64_t x = (at % kSide) - drawn[3];
      const std::int64_t y = (at / kSide) - drawn[4];
      if ((x * x) + (y * y) > radius * radius) continue;
      for (std::int64_t channel = 0; channel < 3; ++channel) {
        pixels[(at * 3) + channel] =
            static_cast<std::uint8_t>(drawn[channel] + (at / kSide / 4) + below(16));
      }
    }
  }
  return image;
}

}  // namespace ortune
