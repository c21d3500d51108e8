// The operators for feature maps that keep their channels apart.

#include <algorithm>

#include "kernels/map_call.h"
#include "kernels/operators.h"

namespace ortune::kernels {
namespace {

/// Makes a picture of its own, whose part is `strip`, of what some places in a signal see.
void keep_places(Slide& work, MapPart<float>& strip, std::size_t first, std::size_t count) {
  Sweep& x = work.input.x;
  const std::size_t padding = std::min(x.before, first * x.stride);
  const std::size_t pixels = std::min(x.size, (first * x.stride) - padding);
  strip = work.input.parts[0];
  strip.data = work.input.pixel(strip, work.row / work.input.y.count, 0, pixels);
  work.input.parts = &strip;
  work.row %= work.input.y.count;
  x.before -= padding;
  x.size -= pixels;
  x.count = count;
}

void slide_all(const Call& call, const MapCall& maps, const Slide& work, const Epilogue& end) {
  const Maps<float>& input = maps.input;
  const std::size_t channels = input.channels;
  std::ignore = maps.only_part();
  float* const out = maps.output(channels);
  const auto slide = [&](std::size_t row, std::size_t first, std::size_t count) {
    const std::size_t place = (row * input.x.count) + first;
    Slide part = work;
    MapPart<float> strip;
    part.row = row;
    part.out = out + (place * channels);
    if (count < input.x.count) keep_places(part, strip, first, count);
    call.kernels.slide(part);
    if (end.activation == fused::Activation::none && end.residual.data == nullptr) return;
    call.kernels.combine({.input = {{part.out, channels}, count, channels},
                          .epilogue = end.from(place, 0),
                          .out = part.out,
                          .out_stride = channels});
  };
  maps.in_strips(maps.pictures * input.y.count, input.x.count, channels * input.x.kernel, slide);
}

/// A vector for each picture, which may be the same one. Null if it is left out.
Rows by_picture(const Call& call, const MapCall& maps, std::string_view name) {
  const auto operand = call.input<float>(name);
  const std::size_t channels = maps.input.channels;
  Call::require(
      operand.size == 0 || operand.size == channels || operand.size == maps.pictures * channels,
      "a vector has the wrong size");
  return {operand.row(0), operand.size > channels ? channels : 0};
}

/// For pixels of one picture. If a part is enlarged, they are a whole row.
void combine_run(const Call& call, const Maps<float>& input, Combination work, std::size_t first) {
  const std::size_t line = first / input.x.size;
  for (const MapPart<float>& part : std::span(input.parts, input.part_count)) {
    const float* from =
        input.pixel(part, line / input.y.size, line % input.y.size, first % input.x.size);
    work.input = {{from, part.stride}, work.input.count, part.channels};
    // Each pass over an enlarged part writes one of the copies of each of its pixels.
    for (std::size_t copy = 0; copy >> part.shift == 0; ++copy) {
      Combination pass = work;
      pass.input.count >>= part.shift;
      pass.epilogue = work.epilogue.from(copy, 0);
      pass.epilogue.residual.stride <<= part.shift;
      pass.out += copy * work.out_stride;
      pass.out_stride <<= part.shift;
      call.kernels.combine(pass);
    }
    if (work.gain != nullptr) work.gain += part.channels;
    if (work.shift != nullptr) work.shift += part.channels;
    work.epilogue = work.epilogue.from(0, part.channels);
    work.out += part.channels;
  }
}

}  // namespace

void run_depthwise_conv(const Call& call) {
  const MapCall maps(call, call.attributes.window);
  const std::size_t channels = maps.input.channels;
  slide_all(call, maps,
            {.input = maps.input,
             .weights = call.vector<float>("weights", call.attributes.window.taps() * channels),
             .bias = call.vector<float>("bias", channels)},
            maps.epilogue(channels));
}

void run_window_pool(const Call& call) {
  using enum Slide::Kind;
  const MapCall maps(call, call.attributes.window, true);
  const Slide::Kind average = call.attributes.count_padding != 0 ? mean_with_padding : mean;
  slide_all(call, maps, {maps.input, call.attributes.maximum != 0 ? largest : average}, {});
}

void run_global_pool(const Call& call) {
  constexpr std::size_t kPiece = 2048;  // Pixels. Longer sums are taken in double precision.
  const MapCall maps(call, {});
  const Rows input = maps.only_part();
  const std::size_t channels = maps.input.channels;
  const std::size_t pixels = maps.input.y.size * maps.input.x.size;
  const std::size_t pieces = round_up(pixels, kPiece) / kPiece;
  float* const out = maps.output(1, 1, channels);
  float* const sums = scratch_floats(maps.pictures * pieces * channels, Scratch::results);
  maps.in_runs(
      maps.pictures * pieces, pixels / pieces * channels / 4,
      [&](std::size_t first, std::size_t end) {
        for (std::size_t i = first; i < end; ++i) {
          const std::size_t start = i % pieces * kPiece;
          const float* from = input.data + (((i / pieces * pixels) + start) * input.stride);
          call.kernels.add_up({{from, input.stride}, std::min(kPiece, pixels - start), channels},
                              sums + (i * channels));
        }
      });
  const double share = 1 / static_cast<double>(pixels);
  for (std::size_t picture = 0; picture < maps.pictures; ++picture) {
    const float* own = sums + (picture * pieces * channels);
    for (std::size_t i = 0; i < channels; ++i) {
      double sum = 0;
      for (std::size_t piece = 0; piece < pieces; ++piece) sum += own[(piece * channels) + i];
      out[(picture * channels) + i] = static_cast<float>(sum * share);
    }
  }
}

void run_combine(const Call& call) {
  const MapCall maps(call, {});
  const Maps<float>& input = maps.input;
  const Rows gain = by_picture(call, maps, "gain");
  const Rows shift = by_picture(call, maps, "shift");
  const Epilogue end = maps.epilogue(input.channels);
  float* const out = maps.output(input.channels);
  const std::size_t area = input.y.size * input.x.size;
  const bool enlarged = std::ranges::any_of(std::span(input.parts, input.part_count),
                                            [](const auto& part) { return part.shift > 0; });
  const std::size_t unit = enlarged ? input.x.size : 1;
  maps.in_runs(maps.places() / unit, unit * input.channels, [&](std::size_t from, std::size_t to) {
    for (std::size_t first = from * unit; first < to * unit;) {
      const std::size_t picture = first / area;
      const std::size_t next = enlarged ? first + unit : std::min(to, (picture + 1) * area);
      combine_run(call, input,
                  {.input = {.count = next - first},
                   .gain = gain.data + (picture * gain.stride),
                   .shift = shift.data + (picture * shift.stride),
                   .epilogue = end.from(first, 0),
                   .out = out + (first * input.channels),
                   .out_stride = input.channels},
                  first);
      first = next;
    }
  });
}

}  // namespace ortune::kernels
