#pragma once

// Vector arithmetic for any instruction set. An `Isa` lies in an unnamed namespace, so nothing that
// is compiled for it can be linked to from elsewhere. It gives:
//   Floats, Ints, Shorts   vectors of floats, and of as many 32-bit and 16-bit integers
//   kVectors               the width of a GEMM's tile, and so of a panel of weights
//   kInt8Rows, kFloatRows  the heights of that tile, which has to fit the registers
//   kInputShift            what dot() takes off each byte of the input
//   kExactSums             whether 8-bit products are summed in 32 bits. If so, it gives
//   dot(sum, a, w)         which adds, in each lane, the products of the four bytes. Otherwise,
//   dot<Terms>(sum, a0, w0, a1, w1)   does that for two pairs
//   dot16(sum, a, w)       adds, in each lane, the products of the two halves
//   kInt16Pays             whether that is at least as fast as two FMAs
//   max(a, b), min(a, b)   if it has them. Against a constant, GCC would compare and blend
//   narrow(ints)           the low byte of each lane

#include <utility>

#include "kernels/kernels.h"

namespace ortune::kernels {

template <class Isa>
struct Vectors {
  using Floats = Isa::Floats;
  using Ints = Isa::Ints;

  static constexpr std::size_t kLanes = sizeof(Floats) / sizeof(float);
  using Lanes = std::make_index_sequence<kLanes>;

  static constexpr float kLog2E = 1.44269504F;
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
    copy_few<sizeof(Floats) / 2>(reinterpret_cast<float*>(&value), from, count);
    return value;
  }
  static void store(float* to, Floats value, std::size_t count) {
    if (count >= kLanes) {
      store(to, value);
      return;
    }
    copy_few<sizeof(Floats) / 2>(to, reinterpret_cast<const float*>(&value), count);
  }

  /// Quicker than a call of memcpy, for the channels of a pixel or a few.
  template <class T>
  [[gnu::always_inline]] static void copy(T* to, const T* from, std::size_t count) {
    constexpr std::size_t kStep = sizeof(Floats) / sizeof(T);
    if (count < kStep) {
      copy_few<sizeof(Floats) / 2>(to, from, count);
      return;
    }
    for (std::size_t next = 0; next < count; next += kStep) {
      const std::size_t i = least(next, count - kStep);
      move<sizeof(Floats)>(to + i, from + i);
    }
  }

  /// GCC would split a plain memcpy of a whole vector into halves.
  template <std::size_t Bytes>
  [[gnu::always_inline]] static void move(void* to, const void* from) {
    if constexpr (Bytes == sizeof(Floats)) {
      const auto value = load_as<Floats>(from);
      __builtin_memcpy(to, &value, Bytes);
    } else {
      __builtin_memcpy(to, from, Bytes);
    }
  }

  /// Copies fewer than twice `Bytes`, as two pieces that may overlap.
  template <std::size_t Bytes, class T>
  [[gnu::always_inline]] static void copy_few(T* to, const T* from, std::size_t count) {
    constexpr std::size_t kPiece = Bytes / sizeof(T);
    if (count >= kPiece) {
      move<Bytes>(to, from);
      move<Bytes>(to + count - kPiece, from + count - kPiece);
    } else if constexpr (kPiece > 1) {
      copy_few<Bytes / 2>(to, from, count);
    }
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
  /// These two give `b` if either is NaN.
  static Floats max(Floats a, Floats b) {
    if constexpr (requires { Isa::max(a, b); }) {
      return Isa::max(a, b);
    } else {
      return a > b ? a : b;
    }
  }
  static Floats min(Floats a, Floats b) {
    if constexpr (requires { Isa::min(a, b); }) {
      return Isa::min(a, b);
    } else {
      return a < b ? a : b;
    }
  }

  /// Each lane's own number.
  static Ints lanes() {
    return []<std::size_t... I>(std::index_sequence<I...>) { return Ints{I...}; }(Lanes());
  }

  /// `value` in the first `count` lanes, and `other` in the rest.
  static Floats first(std::size_t count, Floats value, float other) {
    if (count >= kLanes) return value;
    return lanes() < static_cast<int>(count) ? value : all(other);
  }

  /// Swaps the lanes whose numbers differ in `Bit`.
  template <std::size_t Bit>
  [[gnu::always_inline]] static Floats swapped(Floats value) {
    return [=]<std::size_t... I>(std::index_sequence<I...>) {
      return __builtin_shufflevector(value, value, (I ^ Bit)...);
    }(Lanes());
  }

  /// -1 in the lanes whose numbers have `Bit`, and 1 in the others.
  template <std::size_t Bit>
  [[gnu::always_inline]] static Floats signs() {
    return []<std::size_t... I>(std::index_sequence<I...>) {
      return Floats{((I & Bit) != 0 ? -1.0F : 1.0F)...};
    }(Lanes());
  }

  template <std::size_t Bit = kLanes / 2, class Combine>
  [[gnu::always_inline]] static float reduce(Floats value, Combine combine) {
    if constexpr (Bit == 0) {
      return value[0];
    } else {
      return reduce<Bit / 2>(combine(value, swapped<Bit>(value)), combine);
    }
  }
  static float total(Floats value) {
    return reduce(value, [](Floats a, Floats b) { return a + b; });
  }
  static float largest(Floats value) {
    return reduce(value, [](Floats a, Floats b) { return max(a, b); });
  }

  /// Transposes a square of kLanes vectors, by swapping each bit of the row with that of the lane.
  template <std::size_t Bit = kLanes / 2>
  [[gnu::always_inline]] static void transpose(Floats* rows) {
    if constexpr (Bit > 0) {
#pragma GCC unroll 16
      for (std::size_t row = 0; row < kLanes; ++row) {
        if ((row & Bit) == 0) exchange<Bit>(rows[row], rows[row + Bit], Lanes());
      }
      transpose<Bit / 2>(rows);
    }
  }

  template <std::size_t Bit, std::size_t... I>
  [[gnu::always_inline]] static void exchange(Floats& a, Floats& b,
                                              std::index_sequence<I...> /*lanes*/) {
    const Floats low = __builtin_shufflevector(a, b, ((I & Bit) == 0 ? I : kLanes + I - Bit)...);
    b = __builtin_shufflevector(a, b, ((I & Bit) == 0 ? I + Bit : kLanes + I)...);
    a = low;
  }

  /// The polynomial for 2 to the power of a number from -0.5 to 0.5.
  static constexpr float kExp2[] = {0.00132764872F, 0.00967554668F, 0.0555071328F,
                                    0.240221196F,   0.693146967F,   1.00000007F};

  /// Returns what `x` has over the nearest integer, and sets `whole` to 2 to the power of that.
  [[gnu::always_inline]] static Floats split_power(Floats x, Floats& whole) {
    const Floats shifted = x + (kRounder + 127);
    whole = floats(bits(shifted) << 23);
    return x - (shifted - (kRounder + 127));
  }

  /// 2 to the power of `x`, from -126 to 127, with a relative error of 2e-7.
  [[gnu::always_inline]] static Floats exp2(Floats x) {
    Floats whole;
    const Floats fraction = split_power(x, whole);
    Floats value = all(kExp2[0]);
#pragma GCC unroll 8
    for (std::size_t i = 1; i < sizeof kExp2 / sizeof(float); ++i) {
      value = (value * fraction) + kExp2[i];
    }
    return value * whole;
  }
};

}  // namespace ortune::kernels
