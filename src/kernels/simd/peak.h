#pragma once

#include "kernels/simd/vectors.h"

namespace ortune::kernels {

/// The inner loops with nothing to load or store. Each returns how many products it did.
template <class Isa>
struct Peak {
  using V = Vectors<Isa>;

  static constexpr std::size_t kTurns = 100'000;
  static constexpr std::size_t kSums = 10;

  /// Hides a value from the optimiser, so that the loop is not folded away.
  template <class Vector>
  [[gnu::always_inline]] static void hide(Vector& value) {
#ifdef __aarch64__
    __asm__ volatile("" : "+w"(value));
#else
    if constexpr (sizeof value <= 32 || kHas512Bits) __asm__ volatile("" : "+v"(value));
#endif
  }

  template <class Vector, class Step>
  static void spin(Step step) {
    Vector sums[kSums] = {};
    Vector a{};
    Vector b{};
    for (std::size_t turn = 0; turn < kTurns; ++turn) {
#pragma GCC unroll 16
      for (std::size_t i = 0; i < kSums; ++i) {
        hide(a);
        hide(b);
        sums[i] = step(sums[i], a, b);
        hide(sums[i]);
      }
    }
  }

  static std::size_t int8() {
    spin<typename V::Ints>([](auto sum, auto a, auto b) {
      if constexpr (Isa::kExactSums) {
        return Isa::dot(Isa::dot(sum, a, b), b, a);
      } else {
        return Isa::template dot<4>(sum, a, b, b, a);
      }
    });
    return kTurns * kSums * V::kLanes * kDepthStep;
  }

  static std::size_t float32() {
    spin<typename V::Floats>([](auto sum, auto a, auto b) { return sum + (a * b); });
    return kTurns * kSums * V::kLanes;
  }

#ifdef __AVX512F__
  static constexpr bool kHas512Bits = true;
#else
  static constexpr bool kHas512Bits = false;  // The tests emulate them.
#endif
};

}  // namespace ortune::kernels
