#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/window.h"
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
  /// `[taps * depth, filters]`, for a GEMM on windows that lie as `[row][column][channel]`.
  [[nodiscard]] Tensor matrix() const;
  [[nodiscard]] std::optional<Window> window() const;
  [[nodiscard]] bool is_depthwise() const { return groups > 1 && depth == 1 && filters == groups; }
  [[nodiscard]] bool suits_winograd() const;

  Node* node;
  Tensor weights;           ///< `[filters, depth, ...]`.
  std::vector<float> bias;  ///< Zeros if it has none.
  std::size_t groups;
  std::size_t filters;
  std::size_t depth;  ///< The channels that one filter reads.
  std::size_t taps;   ///< The positions in its window.
};

/// Rounds the window of one input channel, passing each weight's error on to its neighbours. They
/// see nearly the same input, so most of the error cancels. For inputs whose correlation falls off
/// geometrically along each axis, these shares are those of error-compensated rounding (GPTQ).
class WindowRounder {
 public:
  WindowRounder(const Convolution& layer, double correlation)
      : width_(static_cast<std::size_t>(layer.weights.shape().back())),
        height_(layer.weights.shape().size() > 3 ? layer.weights.shape().end()[-2] : 1),
        share_(static_cast<float>(correlation)),
        carried_(layer.taps) {}

  /// Each result is within `bounds(tap)`.
  template <class Bounds>
  void round(const float* weights, float inverse_scale, std::int8_t* target, Bounds bounds) {
    std::ranges::fill(carried_, 0.F);
    for (std::size_t row = 0; row * width_ < carried_.size(); ++row) {
      const bool has_below = (row + 1) % height_ != 0;
      float along = 0;
      for (std::size_t tap = row * width_; tap < (row + 1) * width_; ++tap) {
        const float wanted = (weights[tap] * inverse_scale) + carried_[tap];
        const auto [low, high] = bounds(tap);
        const float rounded = std::rint(std::clamp(wanted + along, low, high));
        target[tap] = static_cast<std::int8_t>(rounded);
        along = (wanted + along - rounded) * share_;
        if (has_below) carried_[tap + width_] = (wanted - rounded) * share_;
      }
    }
  }

 private:
  std::size_t width_;
  std::size_t height_;
  float share_;
  std::vector<float> carried_;  // From the row above.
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
