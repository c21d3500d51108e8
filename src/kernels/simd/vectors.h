#pragma once

// Vector arithmetic for any instruction set. An `Isa` lies in an unnamed namespace, so nothing that
// is compiled for it can be linked to from elsewhere. It gives:
//   Floats, Ints, Bytes    vectors of floats, and of as many 32-bit and 8-bit integers
//   kRows, kVectors        the tile of a product, which has to fit the registers
//   kInputShift            what dot() takes off each byte of the input
//   kExactSums             whether dot() is the same for any `Terms`
//   dot<Terms>(sum, a0, w0, a1, w1)   adds, in each lane, the products of the bytes of both pairs
//   narrow(ints)           the low byte of each lane

#include "kernels/kernels.h"

namespace ortune::kernels {

template <class Isa>
struct Vectors {
  using Floats = Isa::Floats;
  using Ints = Isa::Ints;

  static constexpr std::size_t kLanes = sizeof(Floats) / sizeof(float);
  /// 1.5 * 2^23. Adding it rounds a number under 2^22 to an integer in the sum's low bits.
  static constexpr float kRounder = 12582912.0F;
  static constexpr float kInfinity = __builtin_inff();

  static std::size_t least(std::size_t a, std::size_t b) { return a < b ? a : b; }

  template <class To, class From>
  static To load_as(const From* from) {
    To value;
    __builtin_memcpy(&value, from, sizeof value);
    return value;
  }
  static Floats load(const float* from) { return load_as<Floats>(from); }
  static void store(float* to, Floats value) { __builtin_memcpy(to, &value, sizeof value); }

  /// At most `count` lanes; the others are 0, or are not written.
  static Floats load(const float* from, std::size_t count) {
    if (count >= kLanes) return load(from);
    Floats value{};
    for (std::size_t i = 0; i < count; ++i) value[i] = from[i];
    return value;
  }
  static void store(float* to, Floats value, std::size_t count) {
    if (count >= kLanes) {
      store(to, value);
      return;
    }
    for (std::size_t i = 0; i < count; ++i) to[i] = value[i];
  }

  /// Calls `step(first, count)` for each vector of a row. The whole ones get a constant count.
  template <class Step>
  [[gnu::always_inline]] static void along(std::size_t width, Step step) {
    std::size_t i = 0;
    for (; i + kLanes <= width; i += kLanes) step(i, kLanes);
    if (i < width) step(i, width - i);
  }

  static Floats all(float value) { return value - Floats{}; }
  static Ints bits(Floats value) { return __builtin_bit_cast(Ints, value); }
  static Floats floats(Ints value) { return __builtin_bit_cast(Floats, value); }
  static Floats max(Floats a, Floats b) { return a > b ? a : b; }
  static Floats min(Floats a, Floats b) { return a < b ? a : b; }

  /// `value` in the first `count` lanes, and `other` in the rest.
  static Floats first(std::size_t count, Floats value, float other) {
    if (count >= kLanes) return value;
    Ints lanes;
    for (std::size_t i = 0; i < kLanes; ++i) lanes[i] = static_cast<int>(i);
    return lanes < static_cast<int>(count) ? value : all(other);
  }

  static float total(Floats value) {
    float even = 0;
    float odd = 0;
    for (std::size_t i = 0; i < kLanes; i += 2) {
      even += value[i];
      odd += value[i + 1];
    }
    return even + odd;
  }
  static float largest(Floats value) {
    float result = value[0];
    for (std::size_t i = 1; i < kLanes; ++i) result = value[i] > result ? value[i] : result;
    return result;
  }

  /// 2 to the power of `x`, from -126 to 0, with a relative error of 2e-7.
  [[gnu::always_inline]] static Floats exp2(Floats x) {
    const Floats shifted = x + (kRounder + 127);
    const Floats f = x - (shifted - (kRounder + 127));
    Floats p = (f * 0.00132764872F) + 0.00967554668F;
    p = (p * f) + 0.0555071328F;
    p = (p * f) + 0.240221196F;
    p = (p * f) + 0.693146967F;
    p = (p * f) + 1.00000007F;
    return p * floats((bits(shifted) & 0xFF) << 23);
  }

  /// `max(x, 0) - |x| Φ(-|x|)`, with a polynomial for the logarithm of Φ. It is within 2e-7, or as
  /// near as a float gets.
  [[gnu::always_inline]] static Floats gelu(Floats x) {
    const Floats t = min(all(6), floats(bits(x) & INT32_MAX));
    Floats p = (t * 2.76647021e-05F) - 0.000720498888F;
    p = (p * t) + 0.00791634581F;
    p = (p * t) - 0.0531511053F;
    p = (p * t) - 0.458969836F;
    p = (p * t) - 1.1511367F;
    p = (p * t) - 0.999999351F;
    return max(x, Floats{}) - (t * exp2(p));
  }
};

}  // namespace ortune::kernels
