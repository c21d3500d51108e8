#include "media/tokenizer/truncation.h"

#include <fmt/format.h>

#include <algorithm>

#include "ortune/error.h"

namespace ortune {

PairLengths truncate_pair(PairLengths lengths, std::size_t room, Truncation strategy) {
  const auto [first, second] = lengths;
  if (first + second <= room) return lengths;
  if (strategy == Truncation::longest_first) {
    // The longer text gets the odd token, and the second counts as longer in a tie.
    const std::size_t shorter = std::min({first, second, room / 2});
    if (first > second) return {.first = room - shorter, .second = shorter};
    return {.first = shorter, .second = room - shorter};
  }
  const bool cuts_first = strategy == Truncation::only_first;
  const std::size_t whole = cuts_first ? second : first;
  if (whole >= room) {
    throw Error(ErrorCode::invalid_input, "cannot fit a pair of texts in the length limit",
                fmt::format("the {} text may not be cut, and takes {} of the {} tokens for both",
                            cuts_first ? "second" : "first", whole, room),
                "shorten that text, or raise the limit");
  }
  if (cuts_first) return {.first = room - whole, .second = whole};
  return {.first = whole, .second = room - whole};
}

}  // namespace ortune
