#include "base/elements.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ortune {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Which bit patterns encode infinity or NaN.
enum class Specials {
  ieee,           ///< The top exponent holds the infinities and NaNs.
  all_ones,       ///< Only the largest magnitude, which is NaN.
  negative_zero,  ///< Only the code of -0, which is NaN.
  none,
};

double decode(unsigned code, unsigned exponent_bits, unsigned mantissa_bits, int bias,
              Specials specials) {
  const unsigned sign_bit = 1U << (exponent_bits + mantissa_bits);
  const unsigned magnitude = code & (sign_bit - 1);
  const unsigned exponent = magnitude >> mantissa_bits;
  const unsigned mantissa = magnitude & ((1U << mantissa_bits) - 1);
  const double sign = (code & sign_bit) != 0 ? -1 : 1;

  if (specials == Specials::negative_zero && code == sign_bit) return kNan;
  if (specials == Specials::all_ones && magnitude == sign_bit - 1) return kNan;
  if (specials == Specials::ieee && exponent == (1U << exponent_bits) - 1) {
    return mantissa == 0 ? sign * std::numeric_limits<double>::infinity() : kNan;
  }
  const unsigned significand = exponent == 0 ? mantissa : mantissa | (1U << mantissa_bits);
  const int power = std::max(static_cast<int>(exponent), 1) - bias;
  return sign * std::ldexp(significand, power - static_cast<int>(mantissa_bits));
}

}  // namespace

std::optional<std::size_t> element_count(std::span<const std::int64_t> shape) {
  // Leaves room to multiply by the widest element, in bits.
  constexpr std::size_t kLimit = std::numeric_limits<std::size_t>::max() / 256;
  if (std::ranges::any_of(shape, [](std::int64_t size) { return size < 0; })) return std::nullopt;
  if (std::ranges::find(shape, 0) != shape.end()) return 0;
  std::size_t count = 1;
  for (const std::int64_t size : shape) {
    if (static_cast<std::size_t>(size) > kLimit / count) return std::nullopt;
    count *= static_cast<std::size_t>(size);
  }
  return count;
}

unsigned read_packed(std::span<const std::byte> bytes, std::size_t index, int bits) {
  const auto width = static_cast<unsigned>(bits);
  const std::size_t first = index * width;
  auto pair = std::to_integer<unsigned>(bytes[first / 8]);
  if ((first % 8) + width > 8) pair |= std::to_integer<unsigned>(bytes[(first / 8) + 1]) << 8U;
  return (pair >> (first % 8)) & ((1U << width) - 1);
}

void write_packed(std::span<std::byte> bytes, std::size_t index, int bits, unsigned value) {
  const auto width = static_cast<unsigned>(bits);
  const std::size_t first = index * width;
  const unsigned pair = (value & ((1U << width) - 1)) << (first % 8);
  bytes[first / 8] |= static_cast<std::byte>(pair);
  if (pair > 0xFF) bytes[(first / 8) + 1] |= static_cast<std::byte>(pair >> 8U);
}

double decode_small_float(DataType type, unsigned code) {
  switch (type) {
    case DataType::float16: return decode(code, 5, 10, 15, Specials::ieee);
    case DataType::bfloat16: return decode(code, 8, 7, 127, Specials::ieee);
    case DataType::float8e4m3fn: return decode(code, 4, 3, 7, Specials::all_ones);
    case DataType::float8e4m3fnuz: return decode(code, 4, 3, 8, Specials::negative_zero);
    case DataType::float8e5m2: return decode(code, 5, 2, 15, Specials::ieee);
    case DataType::float8e5m2fnuz: return decode(code, 5, 2, 16, Specials::negative_zero);
    case DataType::float6e2m3: return decode(code, 2, 3, 1, Specials::none);
    case DataType::float6e3m2: return decode(code, 3, 2, 3, Specials::none);
    case DataType::float4e2m1: return decode(code, 2, 1, 1, Specials::none);
    case DataType::float8e8m0:
      return code == 0xFF ? kNan : std::ldexp(1.0, static_cast<int>(code) - 127);
    default: return kNan;
  }
}

}  // namespace ortune
