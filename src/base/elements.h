#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "ortune/data_type.h"
#include "ortune/tensor.h"

namespace ortune {

/// The product of `shape`, or nullopt if a dimension is negative or the product is too large.
std::optional<std::size_t> element_count(std::span<const std::int64_t> shape);

/// The memory that `count` elements take.
inline std::size_t byte_count(DataType type, std::size_t count) {
  return ((count * static_cast<std::size_t>(bit_width(type))) + 7) / 8;
}

/// Whether every element of this type starts on a byte boundary.
inline bool is_byte_addressable(DataType type) { return bit_width(type) >= 8; }

/// Element `index` of an array whose elements have `bits` bits each, 8 at most.
unsigned read_packed(std::span<const std::byte> bytes, std::size_t index, int bits);
/// Sets an element of such an array. Its bits must be zero beforehand.
void write_packed(std::span<std::byte> bytes, std::size_t index, int bits, unsigned value);

/// The value of a floating-point element of 16 bits or fewer.
double decode_small_float(DataType type, unsigned code);

}  // namespace ortune
