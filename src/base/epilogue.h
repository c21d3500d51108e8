#pragma once

// The activation functions that a fused GEMM or convolution can apply.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>

namespace ortune::fused {

/// `swish` is SiLU with a slope of 1, and QuickGELU with 1.702. `leaky_relu` and `hard_sigmoid`
/// have a slope too.
enum class Activation : std::uint8_t {
  none,
  relu,
  squared_relu,
  gelu,
  tanh_gelu,
  swish,
  mish,
  relu6,
  leaky_relu,
  sigmoid,
  hard_sigmoid,
  hard_swish,
};
inline constexpr int kActivations = 12;

/// The tanh form of GELU is `x * sigmoid(kTanhGeluSlope * (x + kTanhGeluCubic * x^3))`.
inline constexpr double kTanhGeluSlope = 1.5957691216057308;
inline constexpr double kTanhGeluCubic = 0.044715;

/// The definition of each.
inline double activate(Activation kind, double x, double slope = 1) {
  switch (kind) {
    case Activation::none: break;
    case Activation::relu: return x < 0 ? 0 : x;
    case Activation::squared_relu: return x < 0 ? 0 : x * x;
    case Activation::gelu: return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case Activation::tanh_gelu:
      return x / (1 + std::exp(-kTanhGeluSlope * (x + (kTanhGeluCubic * x * x * x))));
    case Activation::swish: return x / (1 + std::exp(-slope * x));
    case Activation::mish: return x * std::tanh(std::log1p(std::exp(x)));
    case Activation::relu6: return std::clamp(x, 0.0, 6.0);
    case Activation::leaky_relu: return x < 0 ? slope * x : x;
    case Activation::sigmoid: return 1 / (1 + std::exp(-x));
    case Activation::hard_sigmoid: return std::clamp((slope * x) + 0.5, 0.0, 1.0);
    case Activation::hard_swish: return x * std::clamp((x / 6) + 0.5, 0.0, 1.0);
  }
  return x;
}

}  // namespace ortune::fused
