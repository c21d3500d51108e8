#pragma once

// The layout in which the `kernels` rewrite stores INT8 weights, and the kernels read them:
// `[panel][depth / 4][column of the panel][4]`. It suits every instruction set, so a prepared graph
// is mapped and used as it is.

#include <cstddef>
#include <cstdint>

namespace ortune {

/// The operator domain of the fused kernels.
inline constexpr const char* kKernelDomain = "ortune";

inline constexpr std::size_t kPanelColumns = 16;
/// Columns and depth are padded with zeros to multiples of these.
inline constexpr std::size_t kColumnStep = 32;
inline constexpr std::size_t kDepthStep = 8;

[[gnu::always_inline]] constexpr std::size_t round_up(std::size_t count, std::size_t step) {
  return (count + step - 1) / step * step;
}

/// Where the weight from `input` to `column` lies, for a padded `depth`.
constexpr std::size_t panel_offset(std::size_t input, std::size_t column, std::size_t depth) {
  return (column / kPanelColumns * kPanelColumns * depth) + (input / 4 * 4 * kPanelColumns) +
         (column % kPanelColumns * 4) + (input % 4);
}

/// AVX2 multiplies bytes into sums of 16 bits, and the more products such a sum can be trusted
/// with, the faster it is. This is the input of product `term`, 0 to 3, in sum `sum` of a column.
constexpr std::size_t input_of_term(std::size_t sum, std::size_t term) {
  return (sum / 2 * kDepthStep) + (sum % 2 * 2) + (term / 2 * 4) + (term % 2);
}

/// The most that the positive weights of one such sum may come to, and the negative ones.
constexpr int weight_room(int activation_top) { return INT16_MAX / activation_top; }

}  // namespace ortune
