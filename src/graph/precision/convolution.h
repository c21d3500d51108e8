#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "graph/editor.h"

namespace ortune {

/// A Conv node with constant, finite float32 weights and bias.
struct Convolution {
  static std::optional<Convolution> of(const Editor& editor, Node& node);

  [[nodiscard]] std::size_t input_channels() const { return groups * depth; }
  /// The first input channel that a filter reads.
  [[nodiscard]] std::size_t first_input(std::size_t filter) const {
    return filter / (filters / groups) * depth;
  }
  /// `[depth, taps]`.
  [[nodiscard]] std::span<const float> filter(std::size_t index) const {
    return weights.data<float>().subspan(index * depth * taps, depth * taps);
  }

  Node* node;
  Tensor weights;           ///< `[filters, depth, ...]`.
  std::vector<float> bias;  ///< Zeros if it has none.
  std::size_t groups;
  std::size_t filters;
  std::size_t depth;  ///< The channels that one filter reads.
  std::size_t taps;   ///< The positions in its window.
};

/// What is known of a convolution's input, for rounding its weights.
struct InputProfile {
  std::vector<float> means;  ///< Of each channel.
  double correlation = 0;    ///< Between neighbouring positions.
};

struct RoundedConvolution {
  std::vector<std::int8_t> weights;
  std::vector<float> scales;  ///< Of each filter.
  std::vector<float> bias;    ///< Corrected for the mean error of the rounded weights.
};

/// With `weight_bits` of 7, each pair of weights that shares a 16-bit sum adds up to at most 128.
/// Like plain 7-bit weights, that prevents saturation, but it has nearly twice the resolution.
/// No filter's scale is so small that its bias overflows 32 bits, given `input_scale`.
RoundedConvolution round_weights(const Convolution& layer, const InputProfile& input,
                                 float input_scale, int weight_bits);

}  // namespace ortune
