#pragma once

#include "kernels/simd/vectors.h"

namespace ortune::kernels {

/// fused::activate() on vectors. Each is within about 2e-7, and keeps a NaN.
template <class Isa>
struct Activations {
  using V = Vectors<Isa>;
  using Floats = V::Floats;

  /// Calls `use` with the function, so that a loop is compiled for each.
  template <class Use>
  [[gnu::always_inline]] static void with(fused::Activation kind, float slope, Use use) {
    using enum fused::Activation;
    switch (kind) {
      case none: use([](Floats x) { return x; }); break;
      case relu: use([](Floats x) { return V::max(Floats{}, x); }); break;
      case squared_relu: use([](Floats x) { return V::max(Floats{}, x) * x; }); break;
      case gelu: use([](Floats x) { return erf_gelu(x); }); break;
      case tanh_gelu: use([](Floats x) { return cubic_gelu(x); }); break;
      case swish: use([=](Floats x) { return over_one_plus(x, x * (-slope * V::kLog2E)); }); break;
      case mish: use([](Floats x) { return rational_mish(x); }); break;
      case relu6: use([](Floats x) { return up_to(6, x); }); break;
      case leaky_relu: use([=](Floats x) { return x < 0 ? x * slope : x; }); break;
      case sigmoid: use([](Floats x) { return over_one_plus(V::all(1), x * -V::kLog2E); }); break;
      case hard_sigmoid: use([=](Floats x) { return up_to(1, (x * slope) + 0.5F); }); break;
      case hard_swish: use([](Floats x) { return x * up_to(1, (x * (1.0F / 6)) + 0.5F); }); break;
    }
  }

  /// Activates `value`, and adds `count` values of `residual` before that or after it.
  template <class Activate>
  [[gnu::always_inline]] static Floats with_residual(Activate activate, Floats value,
                                                     const Epilogue& end, std::size_t row,
                                                     std::size_t column, std::size_t count) {
    const bool has = end.residual.data != nullptr;
    const Floats other = has ? V::load(end.from(row, column).residual.data, count) : Floats{};
    value = activate(has && !end.residual_last ? value + other : value);
    return end.residual_last ? value + other : value;
  }

  [[gnu::always_inline]] static Floats up_to(float top, Floats x) {
    return V::min(V::all(top), V::max(Floats{}, x));
  }

  /// `max(x, 0) - |x| Φ(-|x|)`, with a polynomial for the logarithm of Φ.
  [[gnu::always_inline]] static Floats erf_gelu(Floats x) {
    const Floats t = V::min(V::all(6), V::floats(V::bits(x) & INT32_MAX));
    Floats p = (t * 2.76647021e-05F) - 0.000720498888F;
    p = (p * t) + 0.00791634581F;
    p = (p * t) - 0.0531511053F;
    p = (p * t) - 0.458969836F;
    p = (p * t) - 1.1511367F;
    p = (p * t) - 0.999999351F;
    return V::max(x, Floats{}) - (t * V::exp2(p));
  }

  /// `x / (1 + 2^power)`. A negligible result is 0, since denormals would slow the next layer.
  [[gnu::always_inline]] static Floats over_one_plus(Floats x, Floats power) {
    return power > kFar ? Floats{} : x / (V::exp2(V::max(V::all(-kFar), power)) + 1);
  }

  [[gnu::always_inline]] static Floats cubic_gelu(Floats x) {
    constexpr auto kLinear = static_cast<float>(-fused::kTanhGeluSlope * V::kLog2E);
    constexpr auto kCubic = static_cast<float>(kLinear * fused::kTanhGeluCubic);
    return over_one_plus(x, x * ((x * x * kCubic) + kLinear));
  }

  /// `tanh(log(1 + e))` is `n / (n + 2)`, where `n = e (e + 2)`.
  [[gnu::always_inline]] static Floats rational_mish(Floats x) {
    const Floats power = V::min(V::all(kFar), x * V::kLog2E);
    const Floats e = V::exp2(power);
    const Floats n = e * (e + 2);
    return power < -kFar ? Floats{} : x * (n / (n + 2));
  }

  static constexpr float kFar = 60;
};

}  // namespace ortune::kernels
