#pragma once

#include <immintrin.h>

#include <cstddef>
#include <cstdint>

namespace ortune::kernels {

/// What AVX2 and AVX-VNNI share.
struct X86With256Bits {
  using Floats [[gnu::vector_size(32)]] = float;
  using Ints [[gnu::vector_size(32)]] = std::int32_t;
  using Shorts [[gnu::vector_size(16)]] = std::int16_t;

  static constexpr std::size_t kVectors = 2;
  static constexpr std::size_t kFloatRows = 6;
  static constexpr int kInputShift = 0;
  static constexpr bool kInt16Pays = true;

  [[gnu::always_inline]] static __m256i raw(Ints value) {
    return __builtin_bit_cast(__m256i, value);
  }
  [[gnu::always_inline]] static Ints lanes(__m256i value) {
    return __builtin_bit_cast(Ints, value);
  }

  [[gnu::always_inline]] static Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
  [[gnu::always_inline]] static Floats min(Floats a, Floats b) { return _mm256_min_ps(a, b); }

  [[gnu::always_inline]] static std::int64_t narrow(Ints value) {
    const __m256i halves = _mm256_shuffle_epi8(raw(value), _mm256_set1_epi32(0x0C080400));
    return _mm_cvtsi128_si64(
        _mm_unpacklo_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)));
  }
};

}  // namespace ortune::kernels
