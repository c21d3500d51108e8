#pragma once

// Where each text lies among a value's rows.

#include <vector>

#include "kernels/call.h"

namespace ortune::kernels {

struct Extent {
  std::size_t first = 0;
  std::size_t count = 0;
};

/// Where each text starts once padding is left out, and where the last one ends. A text reaches to
/// the last 1 in its row of `mask`.
std::vector<std::size_t> packed_starts(const Operand<std::int32_t>& mask);

/// `tokens` are packed if there is a mask, and else `[texts, length, width]`.
std::vector<Extent> extents_of(const Operand<float>& tokens, const Operand<std::int32_t>& mask);

}  // namespace ortune::kernels
