#pragma once

#include <immintrin.h>

#include <cstddef>
#include <cstdint>

namespace ortune::kernels {

/// What AVX-512 with and without VNNI share.
struct X86With512Bits {
  using Floats [[gnu::vector_size(64)]] = float;
  using Ints [[gnu::vector_size(64)]] = std::int32_t;
  using Shorts [[gnu::vector_size(32)]] = std::int16_t;

  static constexpr std::size_t kVectors = 4;
  static constexpr std::size_t kFloatRows = 6;
  static constexpr int kInputShift = 0;
  static constexpr bool kInt16Pays = true;

  [[gnu::always_inline]] static __m512i raw(Ints value) {
    return __builtin_bit_cast(__m512i, value);
  }
  [[gnu::always_inline]] static Ints lanes(__m512i value) {
    return __builtin_bit_cast(Ints, value);
  }

  [[gnu::always_inline]] static Floats max(Floats a, Floats b) {
    return _mm512_maskz_max_ps(0xFFFF, a, b);
  }
  [[gnu::always_inline]] static Floats min(Floats a, Floats b) {
    return _mm512_maskz_min_ps(0xFFFF, a, b);
  }

  [[gnu::always_inline]] static __m128i narrow(Ints value) {
    return _mm512_maskz_cvtepi32_epi8(0xFFFF, raw(value));
  }
};

}  // namespace ortune::kernels
