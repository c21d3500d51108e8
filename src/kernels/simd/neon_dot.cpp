#include <arm_neon.h>

#include "kernels/simd/kernel_set.h"

namespace ortune::kernels {
namespace {

struct NeonDot {
  using Floats [[gnu::vector_size(16)]] = float;
  using Ints [[gnu::vector_size(16)]] = std::int32_t;
  using Bytes [[gnu::vector_size(4)]] = std::uint8_t;

  static constexpr std::size_t kRows = 5;
  static constexpr std::size_t kVectors = 4;
  /// The instruction wants both operands signed.
  static constexpr int kInputShift = 128;
  static constexpr bool kExactSums = true;

  static Ints dot(Ints sum, Ints input, Ints weights) {
    return vdotq_s32(sum, veorq_s8(vreinterpretq_s8_s32(input), vdupq_n_s8(INT8_MIN)),
                     vreinterpretq_s8_s32(weights));
  }

  template <int Terms>
  static Ints dot(Ints sum, Ints a0, Ints w0, Ints a1, Ints w1) {
    return dot(dot(sum, a0, w0), a1, w1);
  }

  static Bytes narrow(Ints value) { return __builtin_convertvector(value, Bytes); }
};

}  // namespace

const KernelSet kNeonDot = kernels_for<NeonDot>("neon_dot");

}  // namespace ortune::kernels
