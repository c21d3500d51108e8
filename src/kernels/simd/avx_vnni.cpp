#include "kernels/simd/kernel_set.h"
#include "kernels/simd/x86_256.h"

namespace ortune::kernels {
namespace {

struct AvxVnni : X86With256Bits {
  static constexpr std::size_t kRows = 5;
  static constexpr bool kExactSums = true;

  template <int Terms>
  static Ints dot(Ints sum, Ints a0, Ints w0, Ints a1, Ints w1) {
    return lanes(_mm256_dpbusd_avx_epi32(_mm256_dpbusd_avx_epi32(raw(sum), raw(a0), raw(w0)),
                                         raw(a1), raw(w1)));
  }
};

}  // namespace

const KernelSet kAvxVnni = kernels_for<AvxVnni>("avx_vnni");

}  // namespace ortune::kernels
