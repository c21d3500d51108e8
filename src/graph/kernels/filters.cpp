#include "graph/kernels/filters.h"

#include <algorithm>

#include "base/winograd.h"
#include "graph/kernels/layers.h"

namespace ortune {
namespace {

std::vector<float> bias_of(const Filters& filters, std::span<const float> correction = {}) {
  std::vector<float> bias = filters.layer.bias;
  for (std::size_t i = 0; i < bias.size(); ++i) {
    if (!correction.empty()) bias[i] += correction[i];
    bias[i] = (bias[i] * filters.gain[i]) + filters.shift[i];
  }
  return bias;
}

/// Packs each of so many runs of the layer's outputs by itself.
Constants packed_in_runs(const AffineLayer& layer, std::size_t runs, std::size_t panel) {
  const std::size_t outputs = layer.bias.size() / runs;
  std::vector<float> weights;
  std::vector<float> bias;
  for (std::size_t run = 0; run < runs; ++run) {
    const LayerPart part{&layer, run * outputs};
    const PackedLayer packed = pack_layer({&part, 1}, outputs, panel);
    const auto own = packed.weights.data<float>();
    weights.insert(weights.end(), own.begin(), own.end());
    bias.insert(bias.end(), packed.bias.begin(), packed.bias.end());
  }
  return {{"weights", tensor_of(weights)}, {"bias", tensor_of(bias)}};
}

/// A weight of each of some filters. A fixed number of them lets the compiler use vectors.
using FilterRun = std::array<float, 16>;

FilterRun at_point(const std::array<float, 3>& factors, const FilterRun* taps, std::size_t stride) {
  FilterRun value{};
  for (std::size_t j = 0; j < value.size(); ++j) {
    value[j] = (factors[0] * taps[0][j]) + (factors[1] * taps[stride][j]) +
               (factors[2] * taps[2 * stride][j]);
  }
  return value;
}

Tensor transformed(const Filters& filters, std::size_t side) {
  const Convolution& layer = filters.layer;
  const std::size_t points = side + 2;
  std::vector<std::array<float, 3>> factors(points);
  for (std::size_t i = 0; i < 3 * points; ++i) {
    factors[i / 3].at(i % 3) = static_cast<float>(winograd::filter_factor(side, i / 3, i % 3));
  }
  const PanelLayout layout{filters.panel, points * points * layer.depth};
  const Tensor result(DataType::float32,
                      {static_cast<std::int64_t>(layout.stored(layer.filters) * layout.steps)});
  const float* const weights = layer.weights.data<float>().data();
  for (std::size_t first = 0; first < layer.filters; first += FilterRun().size()) {
    const std::size_t count = std::min(FilterRun().size(), layer.filters - first);
    float* const out = &result.mutable_data<float>()[layout.cell(0, first)];
    for (std::size_t input = 0; input < layer.depth; ++input) {
      std::array<FilterRun, 9> taps{};
      for (std::size_t j = 0; j < count; ++j) {
        const float* window = weights + ((((first + j) * layer.depth) + input) * 9);
        for (std::size_t tap = 0; tap < 9; ++tap) {
          taps[tap][j] = window[tap] * filters.gain[first + j];
        }
      }
      for (std::size_t y = 0; y < points; ++y) {
        const std::array row{at_point(factors[y], taps.data(), 3),
                             at_point(factors[y], &taps[1], 3), at_point(factors[y], &taps[2], 3)};
        for (std::size_t x = 0; x < points; ++x) {
          std::ranges::copy(at_point(factors[x], row.data(), 1),
                            out + (((((y * points) + x) * layer.depth) + input) * layout.width));
        }
      }
    }
  }
  return result;
}

}  // namespace

Constants direct_filters(const Filters& filters) {
  const AffineLayer layer{.weights = filters.layer.matrix(),
                          .scales = {filters.gain.begin(), filters.gain.end()},
                          .bias = bias_of(filters)};
  return packed_in_runs(layer, filters.layer.groups, filters.panel);
}

Constants depthwise_filters(const Filters& filters) {
  const Tensor matrix = filters.layer.matrix();
  for (std::size_t i = 0; float& weight : matrix.mutable_data<float>()) {
    weight *= filters.gain[i++ % filters.gain.size()];
  }
  return {{"weights", matrix}, {"bias", tensor_of(bias_of(filters))}};
}

Constants winograd_filters(const Filters& filters, std::span<const std::size_t> sides) {
  std::vector<float> bias = bias_of(filters);
  bias.resize(round_up(bias.size(), filters.panel));
  Constants constants{{"bias", tensor_of(bias)}};
  for (const std::size_t side : sides) {
    constants[side == 4 ? "weights4" : "weights2"] = transformed(filters, side);
  }
  return constants;
}

Constants int8_filters(const Filters& filters, const Int8Convolution& numbers,
                       fused::Attributes& attributes) {
  const Int8Layer& levels = numbers.layer;
  Int8Weights rounded = quantise_filters(filters.layer, numbers);
  for (std::size_t i = 0; i < rounded.scales.size(); ++i) rounded.scales[i] *= filters.gain[i];
  const AffineLayer layer{.int8 = Int8Input{.top = levels.activation_top},
                          .weights = rounded.values,
                          .scales = rounded.scales,
                          .bias = bias_of(filters, output_shift(filters.layer.matrix(), levels))};
  const LayerPart part{&layer};
  const PackedLayer packed = pack_layer({&part, 1}, layer.bias.size(), filters.panel);
  std::vector<float> smoothing = levels.smoothing;
  for (float& factor : smoothing) factor = 1 / factor;
  std::vector<float> offset = levels.centre;
  for (std::size_t i = 0; i < offset.size(); ++i) {
    offset[i] *= smoothing.empty() ? -1 : -smoothing[i];
  }
  attributes.quantised_max = levels.activation_top;
  attributes.quantised_zero_point = levels.zero_point;
  attributes.rotation = levels.rotation;
  attributes.terms = packed.terms;
  return {{"weights", packed.weights},
          {"weight_sums", tensor_of(packed.sums)},
          {"weight_scales", tensor_of(packed.scales)},
          {"bias", tensor_of(packed.bias)},
          {"smoothing", tensor_of(smoothing)},
          {"offset", tensor_of(offset)}};
}

Constants transposed_filters(const Tensor& weights, std::span<const float> gain,
                             std::span<const float> bias, std::size_t panel) {
  const Shape& shape = weights.shape();
  const std::size_t columns = weights.size() / shape[0];
  const std::size_t taps = columns / gain.size();
  AffineLayer layer{.weights =
                        Tensor(DataType::float32, {shape[0], static_cast<std::int64_t>(columns)})};
  const auto matrix = layer.weights.mutable_data<float>();
  for (std::size_t i = 0; const float weight : weights.data<float>()) {
    matrix[(i / columns * columns) + (i % taps * gain.size()) + (i % columns / taps)] = weight;
    ++i;
  }
  for (std::size_t tap = 0; tap < taps; ++tap) {
    layer.scales.insert(layer.scales.end(), gain.begin(), gain.end());
    layer.bias.insert(layer.bias.end(), bias.begin(), bias.end());
  }
  return packed_in_runs(layer, taps / shape.back(), panel);
}

}  // namespace ortune
