#pragma once

// The rotation that spreads a token's outliers over many channels before it is quantised.

#include <cstddef>
#include <span>

namespace ortune {

inline constexpr std::size_t kLeastRotation = 32;
inline constexpr std::size_t kMostRotation = 128;

/// Whether tokens of this width can be rotated in blocks of this size.
constexpr bool is_rotation(std::size_t block, std::size_t width) {
  return block >= kLeastRotation && block <= kMostRotation && (block & (block - 1)) == 0 &&
         width % block == 0;
}

/// The Walsh-Hadamard transform of each `block` rows of a matrix with `columns`, in place. It is
/// not normalised, so doing it twice multiplies by `block`.
template <class T>
void hadamard(std::span<T> values, std::size_t block, std::size_t columns = 1) {
  for (std::size_t half = columns; half < block * columns; half *= 2) {
    for (std::size_t first = 0; first < values.size(); first += 2 * half) {
      T* low = &values[first];
      T* high = low + half;
      for (std::size_t i = 0; i < half; ++i) {
        const T sum = low[i] + high[i];
        high[i] = low[i] - high[i];
        low[i] = sum;
      }
    }
  }
}

}  // namespace ortune
