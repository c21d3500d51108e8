#pragma once

// x86 without VNNI sums pairs of unsigned times signed bytes in 16 bits, which can saturate.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace ortune {

/// Which inputs of an operator hold quantised weights, their zero point, and that of the values
/// they are multiplied with. The last is 0 if there is none.
struct WeightInputs {
  std::string_view op;
  std::size_t weights = 0;
  std::size_t zero_point = 0;
  std::size_t value_zero_point = 0;
};

/// Empty for an operator that takes no such sums.
std::vector<WeightInputs> weight_inputs(std::string_view op);

/// The doc string of a node whose weights were scaled so that their sums cannot saturate.
inline constexpr std::string_view kNarrowNote = "Its weights fit sums of 16 bits.";
/// The Node::rest that holds it.
std::string narrow_mark();

}  // namespace ortune
