#pragma once

#include <algorithm>
#include <iterator>

namespace ortune {

/// Copies a large block and returns the end of the output. Use it instead of std::ranges::copy,
/// which in GCC 12 copies from a const range one element at a time.
template <class Range, class Out>
Out copy_block(const Range& from, Out to) {
  return std::copy(std::begin(from), std::end(from), to);  // NOLINT(modernize-use-ranges)
}

}  // namespace ortune
