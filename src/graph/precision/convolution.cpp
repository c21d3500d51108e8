#include "graph/precision/convolution.h"

#include <algorithm>
#include <cmath>

#include "base/winograd.h"
#include "graph/windows.h"

namespace ortune {
namespace {

constexpr float kLargest = 127;
constexpr float kLargestPair = 128;  // Times 255, that fits 16 bits.

bool is_finite_float32(const std::optional<Tensor>& tensor) {
  return tensor && tensor->type() == DataType::float32 && tensor->size() > 0 &&
         std::ranges::all_of(tensor->data<float>(), [](float each) { return std::isfinite(each); });
}

/// How a filter's weights are kept from saturating.
enum class Limit {
  none,
  pairs,  ///< Integer kernels take input channels two by two.
  each,   ///< With an odd number of channels, which weights meet depends on the kernel.
};

Limit limit_of(const Convolution& layer, int weight_bits) {
  // Depthwise kernels widen to 16 bits before they multiply.
  if (weight_bits == 8 || layer.is_depthwise()) return Limit::none;
  return layer.depth % 2 == 0 ? Limit::pairs : Limit::each;
}

float scale_of(std::span<const float> filter, std::size_t taps, Limit limit) {
  float largest = 0;
  for (const float weight : filter) largest = std::max(largest, std::abs(weight));
  if (limit == Limit::each) return largest * 2 / kLargestPair;
  for (std::size_t even = 0; limit == Limit::pairs && even < filter.size(); even += 2 * taps) {
    for (std::size_t at = even; at < even + taps; ++at) {
      largest = std::max(largest, std::abs(filter[at] + filter[at + taps]));
    }
  }
  return largest / kLargest;
}

}  // namespace

std::optional<Convolution> Convolution::of(const Editor& editor, Node& node) {
  if (!node.is("Conv")) return std::nullopt;
  const std::optional<Tensor> weights = editor.constant(node.input("weights"));
  if (!weights || !is_finite_float32(weights) || weights->shape().size() < 3) return std::nullopt;
  const std::int64_t groups = node.integer("group", 1);
  if (groups < 1 || weights->shape()[0] % groups != 0) return std::nullopt;
  const auto filters = static_cast<std::size_t>(weights->shape()[0]);
  const auto depth = static_cast<std::size_t>(weights->shape()[1]);
  std::vector<float> bias(filters);
  if (!node.input("bias").empty()) {
    const std::optional<Tensor> given = editor.constant(node.input("bias"));
    if (!given || !is_finite_float32(given) || given->size() != filters) return std::nullopt;
    std::ranges::copy(given->data<float>(), bias.begin());
  }
  return Convolution{.node = &node,
                     .weights = *weights,
                     .bias = std::move(bias),
                     .groups = static_cast<std::size_t>(groups),
                     .filters = filters,
                     .depth = depth,
                     .taps = weights->size() / filters / depth};
}

Tensor Convolution::matrix() const {
  const Tensor result(DataType::float32,
                      {static_cast<std::int64_t>(taps * depth), weights.shape()[0]});
  float* const out = result.mutable_data<float>().data();
  const float* const all = weights.data<float>().data();
  for (std::size_t channel = 0; channel < depth; ++channel) {
    for (std::size_t index = 0; index < filters; ++index) {
      const float* from = all + (((index * depth) + channel) * taps);
      for (std::size_t tap = 0; tap < taps; ++tap) {
        out[(((tap * depth) + channel) * filters) + index] = from[tap];
      }
    }
  }
  return result;
}

std::optional<Window> Convolution::window() const {
  return window_of(*node, {weights.shape().begin() + 2, weights.shape().end()});
}

bool Convolution::suits_winograd() const {
  constexpr std::size_t kLeastFilters =
      8;  // With fewer, the transform of the input is most of the work.
  const auto own = window();
  return own && winograd::suits(*own) && groups == 1 && depth >= winograd::kLeastChannels &&
         filters >= kLeastFilters;
}

RoundedConvolution round_weights(const Convolution& layer, const InputProfile& input,
                                 float input_scale, int weight_bits) {
  constexpr float kLargestBias = 0x1p29F;
  constexpr float kLeastScale = 1e-20F;
  const Limit limit = limit_of(layer, weight_bits);
  const float largest = limit == Limit::each ? kLargestPair / 2 : kLargest;
  const std::size_t taps = layer.taps;
  RoundedConvolution result{std::vector<std::int8_t>(layer.weights.size()),
                            std::vector<float>(layer.filters), layer.bias};
  WindowRounder rounder(layer, input.correlation);
  std::int8_t* target = result.weights.data();
  for (std::size_t index = 0; index < layer.filters; ++index) {
    const std::span<const float> filter = layer.filter(index);
    const float scale = result.scales[index] =
        std::max({scale_of(filter, taps, limit), kLeastScale,
                  std::abs(layer.bias[index]) / input_scale / kLargestBias});
    const float* means = &input.means[layer.first_input(index)];
    double drift = 0;
    for (std::size_t channel = 0; channel < layer.depth; ++channel, target += taps) {
      const float* window = &filter[channel * taps];
      const std::int8_t* partners =
          limit == Limit::pairs && channel % 2 == 1 ? target - taps : nullptr;
      rounder.round(window, 1 / scale, target, [&](std::size_t tap) {
        const float partner = partners == nullptr ? 0.F : static_cast<float>(partners[tap]);
        return std::pair(std::max(-largest, -kLargestPair - partner),
                         std::min(largest, kLargestPair - partner));
      });
      for (std::size_t tap = 0; tap < taps; ++tap) {
        drift += ((static_cast<float>(target[tap]) * scale) - window[tap]) * means[channel];
      }
    }
    result.bias[index] -= static_cast<float>(drift);
  }
  return result;
}

}  // namespace ortune
