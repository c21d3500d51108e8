#pragma once

#include "kernels/simd/vectors.h"

namespace ortune::kernels {

/// The extremes of some values that are to be quantised.
template <class Isa>
struct Range {
  using V = Vectors<Isa>;

  [[gnu::always_inline]] void add(V::Floats value) {
    high = V::max(high, value);
    low = V::min(low, value);
    broken |= V::bits(value * 0);  // NaN for NaN and Inf, and otherwise a zero.
  }

  /// NaN if a value was not finite.
  [[gnu::always_inline]] [[nodiscard]] float scale(const Quantisation& how) const {
    return V::largest(V::max(V::max(high * (1 / static_cast<float>(how.top - how.zero_point)),
                                    low * (1 / static_cast<float>(-how.zero_point))),
                             V::all(kLeastScale))) +
           V::total(V::floats(broken));
  }

  V::Floats high{};
  V::Floats low{};
  V::Ints broken{};
};

}  // namespace ortune::kernels
