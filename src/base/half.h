#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace ortune {

inline constexpr float kLargestHalf = 65504;

/// The bits of the nearest float16. Ties round to even, and overflow gives infinity.
inline std::uint16_t to_half(float value) {
  constexpr float kSmallestNormal = 0x1p-14F;
  constexpr std::uint32_t kRebias = (127U - 15U) << 23U;
  const float size = std::abs(value);
  std::uint32_t code = std::isnan(value) ? 0x7E00 : 0x7C00;
  if (size < kSmallestNormal) {
    code = static_cast<std::uint32_t>(std::lrint(size * 0x1p24F));
  } else if (size < 0x1p16F) {
    // A carry out of the mantissa raises the exponent, as it should.
    const std::uint32_t bits = std::bit_cast<std::uint32_t>(size) - kRebias;
    code = (bits + 0xFFFU + ((bits >> 13U) & 1U)) >> 13U;
  }
  return static_cast<std::uint16_t>(code | (std::signbit(value) ? 0x8000U : 0U));
}

}  // namespace ortune
