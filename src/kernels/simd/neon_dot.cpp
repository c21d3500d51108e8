#include <arm_neon.h>

#include "kernels/simd/kernel_set.h"

namespace ortune::kernels {
namespace {

struct NeonDot {
  using Floats [[gnu::vector_size(16)]] = float;
  using Ints [[gnu::vector_size(16)]] = std::int32_t;
  using Shorts [[gnu::vector_size(8)]] = std::int16_t;

  static constexpr std::size_t kInt8Rows = 5;
  static constexpr std::size_t kFloatRows = 6;
  static constexpr std::size_t kVectors = 4;
  /// The instruction wants both operands signed.
  static constexpr int kInputShift = 128;
  static constexpr bool kExactSums = true;
  static constexpr bool kInt16Pays = false;

  static Ints dot(Ints sum, Ints input, Ints weights) {
    return vdotq_s32(sum, veorq_s8(vreinterpretq_s8_s32(input), vdupq_n_s8(INT8_MIN)),
                     vreinterpretq_s8_s32(weights));
  }

  static Ints dot16(Ints sum, Ints input, Ints weights) {
    const int16x8_t a = vreinterpretq_s16_s32(input);
    const int16x8_t w = vreinterpretq_s16_s32(weights);
    return vaddq_s32(sum,
                     vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(w)), vmull_high_s16(a, w)));
  }

  static std::int32_t narrow(Ints value) {
    const int16x4_t halves = vmovn_s32(value);
    return vget_lane_s32(vreinterpret_s32_s8(vmovn_s16(vcombine_s16(halves, halves))), 0);
  }
};

}  // namespace

const KernelSet kNeonDot = kernels_for<NeonDot>("neon_dot");

}  // namespace ortune::kernels
