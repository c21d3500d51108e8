#pragma once

#include "kernels/simd/vectors.h"

namespace ortune::kernels {

/// The kernels that work on one token.
template <class Isa>
struct Tokens {
  using V = Vectors<Isa>;
  using Floats = V::Floats;

  static float quantise(const float* token, std::size_t width, const Quantisation& how,
                        std::uint8_t* out) {
    const float* smoothing = how.smoothing;
    const auto smoothed = [=](std::size_t i, std::size_t count) {
      const Floats value = V::load(token + i, count);
      return smoothing == nullptr ? value : value * V::load(smoothing + i, count);
    };
    Floats high{};
    Floats low{};
    typename V::Ints broken{};
    V::along(width, [&](std::size_t i, std::size_t count) {
      const Floats value = smoothed(i, count);
      high = V::max(high, value);
      low = V::min(low, value);
      broken |= V::bits(value * 0);  // NaN for NaN and Inf, and otherwise a zero.
    });
    const float scale =
        V::largest(V::max(V::max(high / static_cast<float>(how.top - how.zero_point),
                                 low / static_cast<float>(-how.zero_point)),
                          V::all(kLeastScale))) +
        V::total(V::floats(broken));

    const float inverse = 1 / scale;
    const float rounder = V::kRounder + static_cast<float>(how.zero_point);
    V::along(width, [=](std::size_t i, std::size_t count) {
      const auto bytes = Isa::narrow(V::bits((smoothed(i, count) * inverse) + rounder));
      __builtin_memcpy(out + i, &bytes, count);
    });
    for (std::size_t i = width; i % kDepthStep != 0; ++i) out[i] = 0;
    return scale;
  }

  static void normalise(const Normalisation& given) {
    const Normalisation work = given;  // A copy cannot be changed by the stores.
    const auto width = static_cast<float>(work.width);
    Floats sums{};
    V::along(work.width, [&](std::size_t i, std::size_t count) {
      Floats value = V::load(work.input + i, count);
      if (work.bias != nullptr) value += V::load(work.bias + i, count);
      if (work.residual != nullptr) value += V::load(work.residual + i, count);
      V::store(work.sum + i, value, count);
      sums += value;
    });
    const float mean = V::total(sums) / width;
    Floats squares{};
    V::along(work.width, [&](std::size_t i, std::size_t count) {
      const Floats centred = V::first(count, V::load(work.sum + i, count) - mean, 0);
      squares += centred * centred;
    });
    const float inverse = 1 / __builtin_sqrtf((V::total(squares) / width) + work.epsilon);
    V::along(work.width, [&](std::size_t i, std::size_t count) {
      const Floats unit = (V::load(work.sum + i, count) - mean) * inverse;
      V::store(work.out + i,
               (unit * V::load(work.gain + i, count)) + V::load(work.shift + i, count), count);
    });
  }
};

}  // namespace ortune::kernels
