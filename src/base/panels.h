#pragma once

// The packed layout of INT8 GEMM weights: `[panel][depth / 4][column of the panel][4]`. Every
// instruction set reads this layout, so cached weights are memory-mapped and never repacked.

#include <cstddef>
#include <cstdint>

namespace ortune {

inline constexpr std::size_t kPanelColumns = 16;
/// Columns and depth are padded with zeros to multiples of these.
inline constexpr std::size_t kColumnStep = 32;
inline constexpr std::size_t kDepthStep = 8;

[[gnu::always_inline]] constexpr std::size_t round_up(std::size_t count, std::size_t step) {
  return (count + step - 1) / step * step;
}

/// The offset of the weight in row `input` and `column`. `depth` is the padded number of rows.
constexpr std::size_t panel_offset(std::size_t input, std::size_t column, std::size_t depth) {
  return (column / kPanelColumns * kPanelColumns * depth) + (input / 4 * 4 * kPanelColumns) +
         (column % kPanelColumns * 4) + (input % 4);
}

/// AVX2 accumulates uint8 x int8 products in 16 bits, and is fastest if four products fit such a
/// sum. This gives the input channel of product `term` (0 to 3) in sum number `sum` of a column.
constexpr std::size_t input_of_term(std::size_t sum, std::size_t term) {
  return (sum / 2 * kDepthStep) + (sum % 2 * 2) + (term / 2 * 4) + (term % 2);
}

/// Such a sum cannot saturate if neither its positive nor its negative weights add up to more.
constexpr int weight_sum_limit(int activation_max) { return INT16_MAX / activation_max; }

}  // namespace ortune
