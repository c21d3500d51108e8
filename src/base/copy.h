#pragma once

#include <algorithm>
#include <iterator>

namespace ortune {

/// For long runs of bytes or numbers: from a const range, GCC 12's std::ranges::copy moves one
/// element at a time. Returns the end of what it wrote.
template <class Range, class Out>
Out copy_block(const Range& from, Out to) {
  return std::copy(std::begin(from), std::end(from), to);  // NOLINT(modernize-use-ranges)
}

}  // namespace ortune
