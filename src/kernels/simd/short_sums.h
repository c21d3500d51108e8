#pragma once

#include <cstdint>

namespace ortune::kernels {

/// 8-bit products on x86 without VNNI. `Base` gives `pairs`, which sums two products in 16 bits,
/// `added` for two such sums, and `widened`, which sums two of those in 32 bits.
template <class Base>
struct WithShortSums : Base {
  using Ints = Base::Ints;

  static constexpr bool kExactSums = false;

  /// Widening is a multiplication too, so `Terms` of 4 takes three, and 2 takes four.
  template <int Terms>
  [[gnu::always_inline]] static Ints dot(Ints sum, Ints a0, Ints w0, Ints a1, Ints w1) {
    if constexpr (Terms == 4) {
      return sum + Base::widened(Base::added(Base::pairs(a0, w0), Base::pairs(a1, w1)));
    } else if constexpr (Terms == 2) {
      return sum + Base::widened(Base::pairs(a0, w0)) + Base::widened(Base::pairs(a1, w1));
    } else {
      constexpr std::int32_t kEven = 0x00FF00FF;
      return dot<2>(dot<2>(sum, a0 & kEven, w0, a1 & kEven, w1), a0 & ~kEven, w0, a1 & ~kEven, w1);
    }
  }
};

}  // namespace ortune::kernels
