#include "cli/values.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <utility>

#include "ortune/error.h"

namespace ortune::cli {
namespace {

[[noreturn]] void reject(std::string_view flag, std::string_view text, const char* hint) {
  throw Error(ErrorCode::invalid_argument, fmt::format("`{}` is not valid", flag),
              fmt::format("its value is `{}`", text), hint);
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

std::chrono::duration<double> parse_duration(std::string_view flag, std::string_view text) {
  const std::map<std::string_view, double> units{{"", 1},   {"ms", 0.001}, {"s", 1},
                                                 {"m", 60}, {"min", 60},   {"h", 3600}};
  std::string_view unit = text;
  const auto number = take_number(unit);
  if (!number || *number == 0 || !units.contains(unit)) {
    reject(flag, text, "write a time such as `60s`, `2m` or `500ms`");
  }
  return std::chrono::duration<double>(*number * units.at(unit));
}

void parse_shapes(std::string_view flag, std::string_view text,
                  std::map<std::string, Shape>& shapes) {
  for (std::string_view rest = text; !rest.empty();) {
    std::size_t end = rest.find(',');
    if (rest.find('[') < end) end = rest.find(',', rest.find(']'));
    const std::string_view entry = rest.substr(0, end);
    rest.remove_prefix(std::min(rest.size(), entry.size() + 1));
    // Names from TensorFlow end in `:0`, so the last colon is the one that counts.
    const std::size_t colon = entry.rfind(':');
    if (colon == std::string_view::npos || colon == 0) {
      reject(flag, text,
             "write `NAME:1x3x224x224` or `NAME:[1,3,224,224]`, with commas between inputs");
    }
    shapes[std::string(entry.substr(0, colon))] = parse_shape(entry.substr(colon + 1));
  }
}

void parse_dims(std::string_view text, std::map<std::string, DimensionRange>& dims) {
  std::vector<std::string> entries;
  split_commas(text, entries);
  for (const std::string& entry : entries) {
    const std::size_t equals = entry.rfind('=');
    if (equals == std::string::npos || equals == 0) {
      reject("--dim", text, "write `NAME=MIN:OPT:MAX`, such as `batch=1:8:64`, or `NAME=SIZE`");
    }
    dims[entry.substr(0, equals)] = parse_range(entry.substr(equals + 1));
  }
}

std::pair<std::string, double> parse_requirement(std::string_view text) {
  constexpr double kUsualShare = 0.95;
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) return {std::string(text), kUsualShare};
  std::string_view rest = text.substr(colon + 1);
  double share = take_number(rest).value_or(-1);
  if (rest == "%" || share > 1) share /= 100;
  if (share < 0 || share > 1 || (!rest.empty() && rest != "%")) {
    reject("--require-provider", text, "write `NAME`, `NAME:90%` or `NAME:0.9`");
  }
  return {std::string(text.substr(0, colon)), share};
}

void split_commas(std::string_view text, std::vector<std::string>& words) {
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    words.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
}

void parse_error_limit(std::string_view text, Gate& gate) {
  const std::size_t equals = text.rfind('=');
  std::string_view rest = text.substr(equals + 1);
  const auto limit = take_number(rest);
  if (!limit || !rest.empty()) {
    reject("--max-relative-error", text, "write a number such as `1e-3`, or `OUTPUT=1e-3`");
  }
  if (equals == std::string_view::npos) {
    gate.max_relative_error = *limit;
  } else {
    gate.output_errors[std::string(text.substr(0, equals))] = *limit;
  }
}

double parse_positive(std::string_view flag, std::string_view text, double most, bool whole) {
  std::string_view rest = text;
  const double number = take_number(rest).value_or(0);
  if (number == 0 || number > most || (whole && number != std::floor(number)) || !rest.empty()) {
    reject(
        flag, text,
        fmt::format("write a {}number over 0, up to {:.0f}", whole ? "whole " : "", most).c_str());
  }
  return number;
}

std::vector<int> parse_sizes(std::string_view flag, std::string_view text) {
  constexpr std::size_t kMostSizes = 1024;
  const char* hint = "write up to 1024 sizes, as `1,8,32` or as `FIRST:LAST:STEP`";
  std::vector<std::string> entries;
  split_commas(text, entries);
  std::vector<int> sizes;
  for (std::string_view rest : entries) {
    std::vector<int> parts;
    for (bool more = true; more; rest.remove_prefix(more ? 1 : 0)) {
      const double part = take_number(rest).value_or(0);
      if (part < 1 || part > 1 << 20 || part != std::floor(part)) reject(flag, text, hint);
      parts.push_back(static_cast<int>(part));
      more = rest.starts_with(':');
    }
    const int last = parts[parts.size() > 1 ? 1 : 0];
    const int step = parts.size() > 2 ? parts[2] : 1;
    if (!rest.empty() || parts.size() > 3 || last < parts[0]) reject(flag, text, hint);
    for (int size = parts[0]; size <= last; size = ((size / step) + 1) * step) {
      sizes.push_back(size);
    }
    if (sizes.size() > kMostSizes) reject(flag, text, hint);
  }
  return sizes;
}

double parse_share(std::string_view flag, std::string_view text) {
  std::string_view rest = text;
  const double share = take_number(rest).value_or(-1) / (text.ends_with('%') ? 100 : 1);
  if (share < 0 || share > 1 || (!rest.empty() && rest != "%")) {
    reject(flag, text, "write a number from 0 to 1, such as `0.95` or `95%`");
  }
  return share;
}

void parse_cosine_limit(std::string_view text, Gate& gate) {
  const std::size_t equals = text.rfind('=');
  const double limit = parse_share("--min-cosine", text.substr(equals + 1));
  if (equals == std::string_view::npos) {
    gate.min_cosine = limit;
  } else {
    gate.output_cosines[std::string(text.substr(0, equals))] = limit;
  }
}

}  // namespace ortune::cli
