#pragma once

#include "kernels/simd/range.h"

namespace ortune::kernels {

/// The kernels that work on one token.
template <class Isa>
class Tokens {
 public:
  static float quantise(const float* token, std::size_t width, const Quantisation& given,
                        std::uint8_t* out, float* scratch) {
    const Quantisation how = given;  // A copy cannot be changed by the stores.
    Range range;
    const auto prepared = [=](std::size_t i, std::size_t count) {
      Floats value = V::load(token + i, count);
      if (how.smoothing != nullptr) value *= V::load(how.smoothing + i, count);
      if (how.offset != nullptr) value += V::load(how.offset + i, count);
      return value;
    };
    switch (how.rotation) {
      case 32: rotate<32>(prepared, width, scratch, range); break;
      case 64: rotate<64>(prepared, width, scratch, range); break;
      case 128: rotate<128>(prepared, width, scratch, range); break;
      default:
        V::along(width, [&](std::size_t i, std::size_t count) {
          const Floats value = prepared(i, count);
          range.add(value);
          V::store(scratch + i, value, count);
        });
    }
    const float scale = range.scale(how);
    const float inverse = 1 / scale;
    const float rounder = V::kRounder + static_cast<float>(how.zero_point);
    V::along(width, [=](std::size_t i, std::size_t count) {
      const auto bytes = Isa::narrow(V::bits((V::load(scratch + i, count) * inverse) + rounder));
      __builtin_memcpy(out + i, &bytes, count);
    });
    for (std::size_t i = width; i % kDepthStep != 0; ++i) out[i] = 0;
    return scale;
  }

  static float quantise_int16(const float* token, std::size_t width, const float* factors,
                              std::int16_t* out) {
    const auto prepared = [=](std::size_t i, std::size_t count) {
      return V::load(token + i, count) * V::load(factors + i, count);
    };
    Range range;
    V::along(width, [&](std::size_t i, std::size_t count) { range.add(prepared(i, count)); });
    const float least = V::largest(
        V::max(V::max(range.high, -range.low) * (1.0F / INT16_MAX), V::all(kLeastScale)));
    Floats squares{};  // In units of that scale, so that they cannot overflow or vanish.
    V::along(width, [&, inverse = 1 / least](std::size_t i, std::size_t count) {
      const Floats level = prepared(i, count) * inverse;
      squares += level * level;
    });
    const float excess = __builtin_sqrtf(V::total(squares)) / kInt16Norm;
    const float scale = (excess > 1 ? least * excess : least) + V::total(V::floats(range.broken));

    V::along(width, [=, inverse = 1 / scale](std::size_t i, std::size_t count) {
      const auto levels = __builtin_convertvector(
          V::bits((prepared(i, count) * inverse) + V::kRounder), typename Isa::Shorts);
      __builtin_memcpy(out + i, &levels, count * sizeof *out);
    });
    if (width % 2 != 0) out[width] = 0;
    return scale;
  }

  static void normalise(const Normalisation& given) {
    const Normalisation work = given;
    const auto width = static_cast<float>(work.width);
    Floats sums{};
    Floats squares{};
    V::along(work.width, [&](std::size_t i, std::size_t count) {
      Floats value = V::load(work.input + i, count);
      if (work.bias != nullptr) value += V::load(work.bias + i, count);
      if (work.residual != nullptr) value += V::load(work.residual + i, count);
      V::store(work.sum + i, value, count);
      sums += value;
      squares += value * value;
    });
    const float mean = work.rms ? 0 : V::total(sums) / width;
    float variance = (V::total(squares) / width) - (mean * mean);
    // That difference cancels if the mean is large.
    if (!work.rms && !(mean * mean <= variance && variance < V::kInfinity)) {
      squares = Floats{};
      V::along(work.width, [&](std::size_t i, std::size_t count) {
        const Floats centred = V::first(count, V::load(work.sum + i, count) - mean, 0);
        squares += centred * centred;
      });
      variance = V::total(squares) / width;
    }
    const float inverse = 1 / __builtin_sqrtf(variance + work.epsilon);
    V::along(work.width, [&](std::size_t i, std::size_t count) {
      Floats value =
          (V::load(work.sum + i, count) - mean) * inverse * V::load(work.gain + i, count);
      if (work.shift != nullptr) value += V::load(work.shift + i, count);
      V::store(work.out + i, value, count);
    });
  }

 private:
  using V = Vectors<Isa>;
  using Floats = V::Floats;

  using Range = kernels::Range<Isa>;

  template <std::size_t Bit = 1>
  [[gnu::always_inline]] static Floats rotated_lanes(Floats value) {
    if constexpr (Bit == V::kLanes) {
      return value;
    } else {
      return rotated_lanes<2 * Bit>((value * V::template signs<Bit>()) +
                                    V::template swapped<Bit>(value));
    }
  }

  /// hadamard(), with each block in registers.
  template <std::size_t Block, class Source>
  [[gnu::always_inline]] static void rotate(Source source, std::size_t width, float* out,
                                            Range& range) {
    constexpr std::size_t kCount = Block / V::kLanes;
    for (std::size_t first = 0; first < width; first += Block) {
      Floats block[kCount];
#pragma GCC unroll 32
      for (std::size_t v = 0; v < kCount; ++v) {
        block[v] = rotated_lanes(source(first + (v * V::kLanes), V::kLanes));
      }
#pragma GCC unroll 8
      for (int stage = 0; stage < __builtin_ctzll(kCount); ++stage) {
        const std::size_t half = std::size_t{1} << stage;
#pragma GCC unroll 32
        for (std::size_t v = 0; v < kCount; ++v) {
          if ((v & half) != 0) continue;
          const Floats sum = block[v] + block[v | half];
          block[v | half] = block[v] - block[v | half];
          block[v] = sum;
        }
      }
#pragma GCC unroll 32
      for (std::size_t v = 0; v < kCount; ++v) {
        range.add(block[v]);
        V::store(out + first + (v * V::kLanes), block[v]);
      }
    }
  }
};

}  // namespace ortune::kernels
