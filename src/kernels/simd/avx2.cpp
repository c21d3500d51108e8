#include "kernels/simd/kernel_set.h"
#include "kernels/simd/short_sums.h"
#include "kernels/simd/x86_256.h"

namespace ortune::kernels {
namespace {

struct Avx2 : X86With256Bits {
  static constexpr std::size_t kInt8Rows = 4;

  static __m256i pairs(Ints input, Ints weights) {
    return _mm256_maddubs_epi16(raw(input), raw(weights));
  }
  static __m256i added(__m256i a, __m256i b) { return _mm256_add_epi16(a, b); }
  static Ints widened(__m256i sums) { return lanes(_mm256_madd_epi16(sums, _mm256_set1_epi16(1))); }
  static Ints dot16(Ints sum, Ints input, Ints weights) {
    return sum + lanes(_mm256_madd_epi16(raw(input), raw(weights)));
  }
};

}  // namespace

const KernelSet kAvx2 = kernels_for<WithShortSums<Avx2>>("avx2");

}  // namespace ortune::kernels
