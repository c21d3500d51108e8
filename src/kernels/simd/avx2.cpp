#include "kernels/simd/kernel_set.h"
#include "kernels/simd/x86_256.h"

namespace ortune::kernels {
namespace {

struct Avx2 : X86With256Bits {
  static constexpr std::size_t kRows = 3;
  static constexpr bool kExactSums = false;

  static __m256i pairs(Ints input, Ints weights) {
    return _mm256_maddubs_epi16(raw(input), raw(weights));
  }
  static Ints widened(__m256i sums) { return lanes(_mm256_madd_epi16(sums, _mm256_set1_epi16(1))); }

  /// Widening to 32 bits is a multiplication too, so `Terms` of 4 takes three, and 2 takes four.
  template <int Terms>
  static Ints dot(Ints sum, Ints a0, Ints w0, Ints a1, Ints w1) {
    if constexpr (Terms == 4) {
      return sum + widened(_mm256_add_epi16(pairs(a0, w0), pairs(a1, w1)));
    } else if constexpr (Terms == 2) {
      return sum + widened(pairs(a0, w0)) + widened(pairs(a1, w1));
    } else {
      constexpr std::int32_t kEven = 0x00FF00FF;
      return dot<2>(dot<2>(sum, a0 & kEven, w0, a1 & kEven, w1), a0 & ~kEven, w0, a1 & ~kEven, w1);
    }
  }
};

}  // namespace

const KernelSet kAvx2 = kernels_for<Avx2>("avx2");

}  // namespace ortune::kernels
