#include "tasks/pictures/image_tensors.h"

#include <algorithm>
#include <array>
#include <random>

#include "base/copy.h"
#include "base/half.h"
#include "tasks/floats.h"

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
void lay_out(const ImageSpec& spec, const std::vector<std::uint8_t>& rgb, const ImageInput& row,
             Encode encode) {
  using Element = decltype(encode(0.F));
  auto* target = reinterpret_cast<Element*>(row.pixels.mutable_bytes().data());
  const auto channels = static_cast<std::size_t>(spec.graph.channels);
  const auto width = static_cast<std::size_t>(row.framing.framed.width);
  const auto pitch = static_cast<std::size_t>(row.framing.input.width);
  const std::size_t pixels = row.pixels.size() / channels;
  const std::size_t step = spec.graph.channels_last ? channels : 1;
  for (std::size_t channel = 0; channel < channels; ++channel) {
    const std::size_t source = spec.preprocessing.bgr ? channels - 1 - channel : channel;
    std::array<Element, 256> values{};
    for (std::size_t level = 0; level < values.size(); ++level) {
      values[level] = encode(spec.preprocessing.normalized(source, level));
    }
    Element* plane = target + (spec.graph.channels_last ? channel : channel * pixels);
    for (const std::uint8_t* line = rgb.data(); line != rgb.data() + rgb.size();
         line += width * 3) {
      for (std::size_t x = 0; x < width; ++x) plane[x * step] = values[line[(x * 3) + source]];
      plane += pitch * step;
    }
  }
}

/// One picture's part of the input `pixel_mask`, which has this size.
void append_mask(const Framing& framing, ImageSize size, std::vector<std::int64_t>& mask) {
  for (std::int64_t y = 0; y < size.height; ++y) {
    const bool in_rows = y * framing.input.height / size.height < framing.framed.height;
    for (std::int64_t x = 0; x < size.width; ++x) {
      mask.push_back(in_rows && x * framing.input.width / size.width < framing.framed.width ? 1
                                                                                            : 0);
    }
  }
}

}  // namespace

ImageInput image_input(const ImageSpec& spec, const Picture& picture) {
  const Framing framing = picture.resized ? spec.preprocessing.framing_of_framed(picture.pixels)
                                          : spec.preprocessing.framing(picture.pixels);
  std::vector<std::uint8_t> rgb;
  if (picture.resized) {
    const auto pixels = picture.pixels.data<std::uint8_t>();
    rgb.assign(pixels.begin(), pixels.end());
  } else {
    rgb = spec.preprocessing.frame(picture.pixels);
  }
  if (spec.graph.channels == 1) make_grey(rgb);
  ImageInput input{Tensor(spec.graph.type, spec.graph.shape(1, framing.input)), framing};
  if (spec.graph.type == DataType::float32) {
    lay_out(spec, rgb, input, [](float value) { return value; });
  } else if (spec.graph.type == DataType::float16) {
    lay_out(spec, rgb, input, to_half);
  } else {
    lay_out(spec, rgb, input, [](float value) { return static_cast<std::uint8_t>(value); });
  }
  return input;
}

std::size_t alike_at_start(std::span<const ImageInput> inputs) {
  const auto other = std::ranges::find_if(inputs, [&](const ImageInput& each) {
    return each.framing.input != inputs[0].framing.input;
  });
  return static_cast<std::size_t>(other - inputs.begin());
}

Tensors image_batch(const ImageSpec& spec, std::span<const ImageInput> inputs) {
  const ImageGraph& graph = spec.graph;
  const std::int64_t rows = std::max<std::int64_t>(graph.rows, std::ssize(inputs));
  const auto shapes = graph.shapes(rows, inputs[0].framing.input);
  const Tensor pixels = rows == 1 ? inputs[0].pixels : Tensor(graph.type, shapes.at(graph.input));
  std::vector<std::int64_t> mask;
  std::vector<std::int64_t> sizes;
  for (std::int64_t row = 0; row < rows; ++row) {
    const ImageInput& each = inputs[row % std::ssize(inputs)];
    if (rows > 1) copy_block(each.pixels.bytes(), pixels.rows(row, 1).mutable_bytes().begin());
    if (graph.mask) {
      const Shape& shape = shapes.at(graph.mask->name);
      append_mask(each.framing, {shape[1], shape[2]}, mask);
    }
    const ImageSize whole = each.framing.input_in_given_pixels();
    sizes.insert(sizes.end(), {whole.width, whole.height});
  }
  Tensors call{{graph.input, pixels}};
  for (const auto& [input, numbers] :
       {std::pair(&graph.mask, &mask), std::pair(&graph.sizes, &sizes)}) {
    if (const auto& info = *input) {
      call.push_back({info->name, integers_for(*info, *numbers, shapes.at(info->name))});
    }
  }
  return call;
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
