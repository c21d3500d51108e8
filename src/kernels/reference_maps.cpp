#include "kernels/reference_maps.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

namespace ortune::kernels::plainly {
namespace {

/// Nothing in the padding. `row` and `column` count from the padding's corner.
template <class T>
std::optional<T> padded(const Maps<T>& maps, std::size_t picture, std::size_t row,
                        std::size_t column, std::size_t channel) {
  if (row < maps.y.before || row - maps.y.before >= maps.y.size || column < maps.x.before ||
      column - maps.x.before >= maps.x.size) {
    return std::nullopt;
  }
  const MapPart<T>* part = maps.parts;
  for (; channel >= part->channels; ++part) channel -= part->channels;
  return maps.pixel(*part, picture, row - maps.y.before, column - maps.x.before)[channel];
}

/// Places are counted through all pictures, and taps through all rows of the window.
template <class T>
std::optional<T> tapped(const Maps<T>& maps, std::size_t place, std::size_t tap,
                        std::size_t channel) {
  const std::size_t line = place / maps.x.count;
  return padded(maps, line / maps.y.count,
                (line % maps.y.count * maps.y.stride) + (tap / maps.x.kernel * maps.y.dilation),
                (place % maps.x.count * maps.x.stride) + (tap % maps.x.kernel * maps.x.dilation),
                channel);
}

template <class T>
void gather_any(const Patches<T>& work) {
  const std::size_t channels = work.input.channels;
  std::fill_n(work.out, work.count * work.out_stride, work.padding);
  for (std::size_t row = 0; row < work.count; ++row) {
    for (std::size_t i = 0; i < work.input.y.kernel * work.input.x.kernel * channels; ++i) {
      work.out[(row * work.out_stride) + i] =
          tapped(work.input, work.first + row, i / channels, i % channels).value_or(work.padding);
    }
  }
}

/// The 3 x 3 filters whose transform `work` has, as `[output][tap][input]`. The values at the first
/// two points and at infinity determine the three taps.
std::vector<double> filters_of(const Tiles& work) {
  const std::size_t channels = work.input.channels;
  const std::size_t points = work.side + 2;
  const auto taps_from = [&](auto value_at) {
    const auto factor = [&](std::size_t index, std::size_t tap) {
      return winograd::filter_factor(work.side, index, tap);
    };
    const double first = value_at(0) / factor(0, 0);
    const double last = value_at(points - 1);
    const double middle = value_at(1) - (factor(1, 0) * first) - (factor(1, 2) * last);
    return std::array{first, middle / factor(1, 1), last};
  };
  std::vector<double> filters(work.outputs * 9 * channels);
  const PanelLayout layout{work.panel, points * points * channels};
  for (std::size_t i = 0; i < filters.size(); ++i) {
    const std::size_t tap = i / channels % 9;
    filters[i] = taps_from([&](std::size_t y) {
      return taps_from([&](std::size_t x) {
        const std::size_t step = (((y * points) + x) * channels) + (i % channels);
        return double{work.weights[layout.cell(step, i / channels / 9)]};
      })[tap % 3];
    })[tap / 3];
  }
  return filters;
}

float smoothed(const Pixels& input, const Quantisation& how, std::size_t index) {
  const std::size_t channel = index % input.channels;
  return input.rows.data[(index / input.channels * input.rows.stride) + channel] *
         (how.smoothing == nullptr ? 1 : how.smoothing[channel]);
}

}  // namespace

double finished(const Epilogue& end, double value, std::size_t row, std::size_t column) {
  const double other = end.residual.data == nullptr ? 0 : *end.from(row, column).residual.data;
  return end.residual_last ? fused::activate(end.activation, value, end.slope) + other
                           : fused::activate(end.activation, value + other, end.slope);
}

void gather(const Patches<float>& work) { gather_any(work); }
void gather(const Patches<std::uint8_t>& work) { gather_any(work); }

void convolve_tiles(const Tiles& work) {
  const Maps<float>& input = work.input;
  const std::vector<double> filters = filters_of(work);
  std::vector<float> patch(9 * input.channels);
  for (std::size_t i = 0; i < work.count * work.side * work.side; ++i) {
    const std::size_t tile = work.first + (i / work.side / work.side);
    const std::size_t line = tile / work.across();
    const std::size_t row = (line % work.down() * work.side) + (i / work.side % work.side);
    const std::size_t column = (tile % work.across() * work.side) + (i % work.side);
    if (row >= input.y.count || column >= input.x.count) continue;
    const std::size_t place =
        (((line / work.down() * input.y.count) + row) * input.x.count) + column;
    gather({input, place, 1, 0, patch.data(), patch.size()});
    for (std::size_t output = 0; output < work.outputs; ++output) {
      double sum = work.bias[output];
      for (std::size_t k = 0; k < patch.size(); ++k) {
        sum += patch[k] * filters[(output * patch.size()) + k];
      }
      work.out[(place * work.out_stride) + output] =
          static_cast<float>(finished(work.epilogue, sum, place, output));
    }
  }
}

void slide(const Slide& work) {
  using enum Slide::Kind;
  const Maps<float>& input = work.input;
  const std::size_t taps = input.y.kernel * input.x.kernel;
  for (std::size_t i = 0; i < input.x.count * input.channels; ++i) {
    const std::size_t channel = i % input.channels;
    double sum = work.kind == weighted ? work.bias[channel] : 0;
    float most = -INFINITY;
    double seen = 0;
    for (std::size_t tap = 0; tap < taps; ++tap) {
      const auto value =
          tapped(input, (work.row * input.x.count) + (i / input.channels), tap, channel);
      if (!value) continue;
      sum += double{*value} *
             (work.kind == weighted ? work.weights[(tap * input.channels) + channel] : 1);
      if (*value > most || std::isnan(*value)) most = *value;
      ++seen;
    }
    if (work.kind == mean) sum /= seen;
    if (work.kind == mean_with_padding) sum /= static_cast<double>(taps);
    work.out[i] = work.kind == largest ? most : static_cast<float>(sum);
  }
}

void combine(const Combination& work) {
  for (std::size_t pixel = 0; pixel < work.input.count; ++pixel) {
    for (std::size_t i = 0; i < work.input.channels; ++i) {
      double value = work.input.rows.data[(pixel * work.input.rows.stride) + i];
      if (work.gain != nullptr) value *= work.gain[i];
      if (work.shift != nullptr) value += work.shift[i];
      work.out[(pixel * work.out_stride) + i] =
          static_cast<float>(finished(work.epilogue, value, pixel, i));
    }
  }
}

void add_up(const Pixels& input, float* out) {
  for (std::size_t i = 0; i < input.channels; ++i) {
    double sum = 0;
    for (std::size_t pixel = 0; pixel < input.count; ++pixel) {
      sum += input.rows.data[(pixel * input.rows.stride) + i];
    }
    out[i] = static_cast<float>(sum);
  }
}

float scale_of(const Pixels& input, const Quantisation& how) {
  float scale = kLeastScale;
  for (std::size_t i = 0; i < input.count * input.channels; ++i) {
    const float value = smoothed(input, how, i);
    if (!std::isfinite(value)) return NAN;
    const int steps = value < 0 ? -how.zero_point : how.top - how.zero_point;
    scale = std::max(scale, value / static_cast<float>(steps));
  }
  return scale;
}

void quantise(const Pixels& input, const Quantisation& how, float scale, std::uint8_t* out) {
  for (std::size_t i = 0; i < input.count * input.channels; ++i) {
    const float level = std::isnan(scale) ? 0 : smoothed(input, how, i) / scale;
    out[i] = static_cast<std::uint8_t>(std::lrint(level) + how.zero_point);
  }
}

}  // namespace ortune::kernels::plainly
