#include "kernels/simd/kernel_set.h"
#include "kernels/simd/short_sums.h"
#include "kernels/simd/x86_512.h"

namespace ortune::kernels {
namespace {

struct Avx512 : X86With512Bits {
  static constexpr std::size_t kInt8Rows = 4;

  static __m512i pairs(Ints input, Ints weights) {
    return _mm512_maddubs_epi16(raw(input), raw(weights));
  }
  static __m512i added(__m512i a, __m512i b) { return _mm512_add_epi16(a, b); }
  static Ints widened(__m512i sums) { return lanes(_mm512_madd_epi16(sums, _mm512_set1_epi16(1))); }
  static Ints dot16(Ints sum, Ints input, Ints weights) {
    return sum + lanes(_mm512_madd_epi16(raw(input), raw(weights)));
  }
};

}  // namespace

const KernelSet kAvx512 = kernels_for<WithShortSums<Avx512>>("avx512");

}  // namespace ortune::kernels
