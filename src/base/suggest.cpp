#include "base/suggest.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/strings.h"
#include "ortune/error.h"

namespace ortune {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (c == to[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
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
  const std::size_t slips = std::max<std::size_t>(2, word.size() / 3);
  return best != known.end() && distance(*best) <= std::min(slips, word.size() / 2) ? *best : "";
}

std::string suggest(std::string_view word, const std::vector<std::string>& known) {
  std::string meant = nearest_match(word, known);
  // `fp16` is no slip for `trt_fp16_enable`, but it is what was meant.
  const auto holds_it = [&](const std::string& each) {
    return contains(ascii_lower(each), ascii_lower(word));
  };
  if (meant.empty() && word.size() > 2 && std::ranges::count_if(known, holds_it) == 1) {
    meant = *std::ranges::find_if(known, holds_it);
  }
  if (!meant.empty()) return fmt::format("did you mean `{}`?", meant);
  return known.empty() ? "leave it out" : fmt::format("use one of {}", quoted_list(known));
}

}  // namespace ortune
