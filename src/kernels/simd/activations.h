#pragma once

#include "kernels/simd/vectors.h"

namespace ortune::kernels {

/// fused::activate() on vectors. Each is within about 2e-7, and keeps a NaN.
template <class Isa>
struct Activations {
  using V = Vectors<Isa>;
  using Floats = V::Floats;

  /// A processor does not look far enough ahead to overlap these long chains of dependent steps by
  /// itself, so each step is taken on several vectors in turn.
  static constexpr std::size_t kAtOnce = 4;
  using Several = Floats[kAtOnce];

  [[gnu::always_inline]] static void apply(fused::Activation kind, float slope, Several& all) {
    using enum fused::Activation;
    const auto map = [&](auto function) {
      each([&](std::size_t k) { all[k] = function(all[k]); });
    };
    switch (kind) {
      case none: break;
      case relu: map([](Floats x) { return V::max(Floats{}, x); }); break;
      case squared_relu: map([](Floats x) { return V::max(Floats{}, x) * x; }); break;
      case gelu: erf_gelu(all); break;
      case tanh_gelu: logistic(all, true, cubic_power); break;
      case swish: logistic(all, true, [=](Floats x) { return x * (-slope * V::kLog2E); }); break;
      case mish: rational_mish(all); break;
      case relu6: map([](Floats x) { return up_to(6, x); }); break;
      case leaky_relu: map([=](Floats x) { return x < 0 ? x * slope : x; }); break;
      case sigmoid: logistic(all, false, [](Floats x) { return x * -V::kLog2E; }); break;
      case hard_sigmoid: map([=](Floats x) { return up_to(1, (x * slope) + 0.5F); }); break;
      case hard_swish: map([](Floats x) { return x * up_to(1, (x * (1.0F / 6)) + 0.5F); }); break;
    }
  }

  /// Activates `count` values of each of some rows, with the residual before that or after it.
  /// `row_of(k)` is the row of the residual that goes with each.
  template <class RowOf>
  [[gnu::always_inline]] static void finish(const Epilogue& end, Several& all, RowOf row_of,
                                            std::size_t column, std::size_t count) {
    const auto add_residual = [&](std::size_t k) {
      all[k] += V::load(end.residual.data + (row_of(k) * end.residual.stride) + column, count);
    };
    if (end.residual.data != nullptr && !end.residual_last) each(add_residual);
    apply(end.activation, end.slope, all);
    if (end.residual.data != nullptr && end.residual_last) each(add_residual);
  }

  /// Calls `use(row_of)` for each kAtOnce rows. In the last group, the last row may come again.
  template <class Use>
  [[gnu::always_inline]] static void in_groups(std::size_t rows, Use use) {
    std::size_t first = 0;
    for (; first + kAtOnce <= rows; first += kAtOnce) use([=](std::size_t k) { return first + k; });
    if (first < rows) use([=](std::size_t k) { return V::least(first + k, rows - 1); });
  }

  template <class Step>
  [[gnu::always_inline]] static void each(Step step) {
#pragma GCC unroll 8
    for (std::size_t k = 0; k < kAtOnce; ++k) step(k);
  }

 private:
  static constexpr float kFar = 60;

  [[gnu::always_inline]] static Floats up_to(float top, Floats x) {
    return V::min(V::all(top), V::max(Floats{}, x));
  }

  /// The polynomial of each of `x`, whose coefficients come from the highest power down.
  template <std::size_t Count>
  [[gnu::always_inline]] static void polynomial(const float (&coefficients)[Count],
                                                const Several& x, Several& out) {
    each([&](std::size_t k) { out[k] = V::all(coefficients[0]); });
#pragma GCC unroll 8
    for (std::size_t i = 1; i < Count; ++i) {
      each([&](std::size_t k) { out[k] = (out[k] * x[k]) + coefficients[i]; });
    }
  }

  /// V::exp2() of each.
  [[gnu::always_inline]] static void exp2(Several& all) {
    Several whole;
    Several fraction;
    each([&](std::size_t k) { fraction[k] = V::split_power(all[k], whole[k]); });
    polynomial(V::kExp2, fraction, all);
    each([&](std::size_t k) { all[k] *= whole[k]; });
  }

  /// `max(x, 0) - |x| Φ(-|x|)`, with a polynomial for the logarithm of Φ.
  [[gnu::always_inline]] static void erf_gelu(Several& all) {
    constexpr float kLogarithm[] = {2.76647021e-05F, -0.000720498888F, 0.00791634581F,
                                    -0.0531511053F,  -0.458969836F,    -1.1511367F,
                                    -0.999999351F};
    Several sizes;
    Several shares;
    each([&](std::size_t k) {
      sizes[k] = V::min(V::all(6), V::floats(V::bits(all[k]) & INT32_MAX));
    });
    polynomial(kLogarithm, sizes, shares);
    exp2(shares);
    each([&](std::size_t k) { all[k] = V::max(all[k], Floats{}) - (sizes[k] * shares[k]); });
  }

  /// `1 / (1 + 2^power(x))`, or `x` times that. A negligible result is 0, since denormals would
  /// slow the next layer.
  template <class Power>
  [[gnu::always_inline]] static void logistic(Several& all, bool times_x, Power power) {
    Several powers;
    Several terms;
    each([&](std::size_t k) { terms[k] = V::max(V::all(-kFar), powers[k] = power(all[k])); });
    exp2(terms);
    each([&](std::size_t k) {
      all[k] = powers[k] > kFar ? Floats{} : (times_x ? all[k] : V::all(1)) / (terms[k] + 1);
    });
  }

  static Floats cubic_power(Floats x) {
    constexpr auto kLinear = static_cast<float>(-fused::kTanhGeluSlope * V::kLog2E);
    constexpr auto kCubic = static_cast<float>(kLinear * fused::kTanhGeluCubic);
    return x * ((x * x * kCubic) + kLinear);
  }

  /// `tanh(log(1 + e))` is `n / (n + 2)`, where `n = e (e + 2)`.
  [[gnu::always_inline]] static void rational_mish(Several& all) {
    Several terms;
    each([&](std::size_t k) { terms[k] = V::min(V::all(kFar), all[k] * V::kLog2E); });
    exp2(terms);
    each([&](std::size_t k) {
      const Floats n = terms[k] * (terms[k] + 2);
      all[k] = all[k] * V::kLog2E < -kFar ? Floats{} : all[k] * (n / (n + 2));
    });
  }
};

}  // namespace ortune::kernels
