#include "kernels/simd/kernel_set.h"
#include "kernels/simd/x86_256.h"

namespace ortune::kernels {
namespace {

struct AvxVnni : X86With256Bits {
  static constexpr std::size_t kInt8Rows = 6;
  static constexpr bool kExactSums = true;

  static Ints dot(Ints sum, Ints input, Ints weights) {
    return lanes(_mm256_dpbusd_avx_epi32(raw(sum), raw(input), raw(weights)));
  }
  static Ints dot16(Ints sum, Ints input, Ints weights) {
    return lanes(_mm256_dpwssd_avx_epi32(raw(sum), raw(input), raw(weights)));
  }
};

}  // namespace

const KernelSet kAvxVnni = kernels_for<AvxVnni>("avx_vnni");

}  // namespace ortune::kernels
