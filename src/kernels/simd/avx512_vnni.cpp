#include "kernels/simd/kernel_set.h"
#include "kernels/simd/x86_512.h"

namespace ortune::kernels {
namespace {

struct Avx512Vnni : X86With512Bits {
  static constexpr std::size_t kInt8Rows = 6;
  static constexpr bool kExactSums = true;

  static Ints dot(Ints sum, Ints input, Ints weights) {
    return lanes(_mm512_dpbusd_epi32(raw(sum), raw(input), raw(weights)));
  }
  static Ints dot16(Ints sum, Ints input, Ints weights) {
    return lanes(_mm512_dpwssd_epi32(raw(sum), raw(input), raw(weights)));
  }
};

}  // namespace

const KernelSet kAvx512Vnni = kernels_for<Avx512Vnni>("avx512_vnni");

}  // namespace ortune::kernels
