#include <immintrin.h>

#include "kernels/simd/kernel_set.h"

namespace ortune::kernels {
namespace {

struct Avx512Vnni {
  using Floats [[gnu::vector_size(64)]] = float;
  using Ints [[gnu::vector_size(64)]] = std::int32_t;
  using Bytes [[gnu::vector_size(16)]] = std::uint8_t;

  static constexpr std::size_t kRows = 8;
  static constexpr std::size_t kVectors = 2;
  static constexpr int kInputShift = 0;
  static constexpr bool kExactSums = true;

  static Ints dot(Ints sum, Ints input, Ints weights) {
    return __builtin_bit_cast(Ints, _mm512_dpbusd_epi32(__builtin_bit_cast(__m512i, sum),
                                                        __builtin_bit_cast(__m512i, input),
                                                        __builtin_bit_cast(__m512i, weights)));
  }

  template <int Terms>
  static Ints dot(Ints sum, Ints a0, Ints w0, Ints a1, Ints w1) {
    return dot(dot(sum, a0, w0), a1, w1);
  }

  static Bytes narrow(Ints value) { return __builtin_convertvector(value, Bytes); }
};

}  // namespace

const KernelSet kAvx512Vnni = kernels_for<Avx512Vnni>("avx512_vnni");

}  // namespace ortune::kernels
