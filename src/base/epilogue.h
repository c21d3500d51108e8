#pragma once

// The activation functions that a fused GEMM can apply.

#include <cmath>
#include <cstdint>
#include <numbers>

namespace ortune::fused {

/// `swish` is SiLU with a slope of 1, and QuickGELU with 1.702.
enum class Activation : std::uint8_t { none, relu, squared_relu, gelu, tanh_gelu, swish, mish };
inline constexpr int kActivations = 7;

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
  }
  return x;
}

}  // namespace ortune::fused
