#include "cli/values.h"

#include <fmt/format.h>

#include <cmath>
#include <cstdlib>
#include <map>
#include <optional>
#include <utility>

#include "base/strings.h"
#include "ortune/error.h"

namespace ortune::cli {
namespace {

constexpr int kLargestCount = 1 << 20;

bool is_count(double number) {
  return number >= 1 && number <= kLargestCount && number == std::floor(number);
}

/// Takes a finite number from 0 up off the front of `text`.
std::optional<double> take_number(std::string_view& text) {
  const std::string copy(text);
  char* end = nullptr;
  const double value = std::strtod(copy.c_str(), &end);
  if (end == copy.c_str() || !std::isfinite(value) || value < 0) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(end - copy.c_str()));
  return value;
}

}  // namespace

void reject_value(std::string_view flag, std::string_view text, const std::string& hint) {
  throw Error(ErrorCode::invalid_argument, fmt::format("`{}` is not valid", flag),
              fmt::format("its value is `{}`", text), hint);
}

double parse_number(std::string_view flag, const std::string& text, const std::string& hint) {
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  if (text.empty() || *end != '\0' || !std::isfinite(number)) reject_value(flag, text, hint);
  return number;
}

std::chrono::duration<double> parse_duration(std::string_view flag, std::string_view text) {
  const std::map<std::string_view, double> units{{"", 1},   {"ms", 0.001}, {"s", 1},
                                                 {"m", 60}, {"min", 60},   {"h", 3600}};
  std::string_view unit = text;
  const auto number = take_number(unit);
  if (!number || *number == 0 || !units.contains(unit)) {
    reject_value(flag, text, "write a time such as `60s`, `2m` or `500ms`");
  }
  return std::chrono::duration<double>(*number * units.at(unit));
}

std::pair<std::string, double> parse_requirement(std::string_view text) {
  constexpr double kUsualShare = 0.95;
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) return {std::string(text), kUsualShare};
  std::string_view rest = text.substr(colon + 1);
  double share = take_number(rest).value_or(-1);
  if (rest == "%" || share > 1) share /= 100;
  if (share < 0 || share > 1 || (!rest.empty() && rest != "%")) {
    reject_value("--require-provider", text, "write `NAME`, `NAME:90%` or `NAME:0.9`");
  }
  return {std::string(text.substr(0, colon)), share};
}

int parse_count(std::string_view flag, std::string_view text) {
  std::string_view rest = text;
  const double number = take_number(rest).value_or(0);
  if (!is_count(number) || !rest.empty()) {
    reject_value(flag, text, fmt::format("write a whole number over 0, up to {}", kLargestCount));
  }
  return static_cast<int>(number);
}

std::vector<int> parse_sizes(std::string_view flag, std::string_view text) {
  constexpr std::size_t kMostSizes = 1024;
  const char* hint = "write up to 1024 sizes, as `1,8,32` or as `FIRST:LAST:STEP`";
  const std::vector<std::string> entries = split(text, ',');
  std::vector<int> sizes;
  for (std::string_view rest : entries) {
    std::vector<int> parts;
    for (bool more = true; more; rest.remove_prefix(more ? 1 : 0)) {
      const double part = take_number(rest).value_or(0);
      if (!is_count(part)) reject_value(flag, text, hint);
      parts.push_back(static_cast<int>(part));
      more = rest.starts_with(':');
    }
    const int last = parts[parts.size() > 1 ? 1 : 0];
    const int step = parts.size() > 2 ? parts[2] : 1;
    if (!rest.empty() || parts.size() > 3 || last < parts[0]) reject_value(flag, text, hint);
    for (int size = parts[0]; size <= last; size = ((size / step) + 1) * step) {
      sizes.push_back(size);
    }
    if (sizes.size() > kMostSizes) reject_value(flag, text, hint);
  }
  return sizes;
}

double parse_share(std::string_view flag, std::string_view text) {
  std::string_view rest = text;
  const double share = take_number(rest).value_or(-1) / (text.ends_with('%') ? 100 : 1);
  if (share < 0 || share > 1 || (!rest.empty() && rest != "%")) {
    reject_value(flag, text, "write a number from 0 to 1, such as `0.95` or `95%`");
  }
  return share;
}

}  // namespace ortune::cli
