#pragma once

#include <cstddef>

namespace ortune {

/// Which text of a pair loses tokens when the two are too long.
enum class Truncation { longest_first, only_first, only_second };

struct PairLengths {
  std::size_t first;
  std::size_t second;
};

/// How much of each text fits in `room`. Throws Error if the one text to cut would be left empty.
PairLengths truncate_pair(PairLengths lengths, std::size_t room, Truncation strategy);

}  // namespace ortune
