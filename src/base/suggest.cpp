#include "base/suggest.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/strings.h"
#include "ortune/error.h"

namespace ortune {
namespace {

/// The Damerau-Levenshtein distance: swapping two adjacent characters counts as one edit.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> above = row;
  for (std::size_t i = 0; i < from.size(); ++i) {
    const std::vector<std::size_t> two_above = std::exchange(above, row);
    row[0] = i + 1;
    for (std::size_t j = 0; j < to.size(); ++j) {
      row[j + 1] = std::min({above[j] + (from[i] == to[j] ? 0 : 1), above[j + 1] + 1, row[j] + 1});
      if (i > 0 && j > 0 && from[i] == to[j - 1] && from[i - 1] == to[j]) {
        row[j + 1] = std::min(row[j + 1], two_above[j - 1] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string nearest_match(std::string_view word, const std::vector<std::string>& known) {
  const std::string lower = ascii_lower(word);
  const auto distance = [&](const std::string& each) {
    return edit_distance(lower, ascii_lower(each));
  };
  const auto best = std::ranges::min_element(known, {}, distance);
  const std::size_t most_edits = std::max<std::size_t>(2, word.size() / 3);
  return best != known.end() && distance(*best) <= std::min(most_edits, word.size() / 2) ? *best
                                                                                         : "";
}

std::string suggest(std::string_view word, const std::vector<std::string>& known) {
  std::string meant = nearest_match(word, known);
  // Also accept a unique substring: `fp16` is not a misspelling of `trt_fp16_enable`, but means it.
  const auto contains_word = [&](const std::string& each) {
    return contains(ascii_lower(each), ascii_lower(word));
  };
  if (meant.empty() && word.size() > 2 && std::ranges::count_if(known, contains_word) == 1) {
    meant = *std::ranges::find_if(known, contains_word);
  }
  if (!meant.empty()) return fmt::format("did you mean `{}`?", meant);
  return known.empty() ? "leave it out" : fmt::format("use one of {}", quoted_list(known));
}

}  // namespace ortune
