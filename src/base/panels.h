#pragma once

// The packed layout of GEMM weights: `[panel][step][column of the panel]`, in cells of 32 bits. A
// cell is one float32 weight, two int16 weights or four int8 weights. A panel is as wide as the
// tile of the instruction set that it is packed for, so cached weights are mapped and read in
// order.

#include <cstddef>
#include <cstdint>

namespace ortune {

/// The inputs of an INT8 layer are padded with zeros to a multiple of this.
inline constexpr std::size_t kDepthStep = 8;

/// The most inputs that an integer layer may have, so that its sums fit 32 bits.
inline constexpr std::size_t kMostDepth = 65536;

/// In INT16, a token and a column of weights are each scaled to at most this Euclidean norm. By
/// Cauchy-Schwarz, no sum of their products then overflows 32 bits, even after rounding.
inline constexpr float kInt16Norm = 46000;

[[gnu::always_inline]] constexpr std::size_t round_up(std::size_t count, std::size_t step) {
  return (count + step - 1) / step * step;
}

struct PanelLayout {
  /// The columns that are stored for so many outputs, with padding.
  [[nodiscard]] constexpr std::size_t stored(std::size_t outputs) const {
    return round_up(outputs, outputs_a_panel()) / outputs_a_panel() * width;
  }
  [[nodiscard]] constexpr std::size_t outputs_a_panel() const { return gated ? width / 2 : width; }
  /// Where an output is stored. What its gate multiplies lies `width / 2` columns further on.
  [[nodiscard]] constexpr std::size_t column_of(std::size_t output) const {
    return (output / outputs_a_panel() * width) + (output % outputs_a_panel());
  }
  [[nodiscard]] constexpr std::size_t cell(std::size_t step, std::size_t column) const {
    return (((column / width * steps) + step) * width) + (column % width);
  }
  /// Where a weight lies among weights of its type.
  template <class Weight>
  [[nodiscard]] constexpr std::size_t place(std::size_t input, std::size_t column) const {
    constexpr std::size_t kInACell = 4 / sizeof(Weight);
    return (kInACell * cell(input / kInACell, column)) + (input % kInACell);
  }

  std::size_t width = 0;  ///< The columns of a panel.
  std::size_t steps = 0;  ///< The cells of a column.
  bool gated = false;     ///< Each output is an activated column times a plain one.
};

/// x86 without VNNI accumulates uint8 x int8 products in 16 bits, and is fastest if four products
/// fit such a sum. This gives the input of product `term` (0 to 3) in sum number `sum` of a column.
constexpr std::size_t input_of_term(std::size_t sum, std::size_t term) {
  return (sum / 2 * kDepthStep) + (sum % 2 * 2) + (term / 2 * 4) + (term % 2);
}

/// Such a sum cannot saturate if neither its positive nor its negative weights add up to more.
constexpr int weight_sum_limit(int activation_max) { return INT16_MAX / activation_max; }

}  // namespace ortune
