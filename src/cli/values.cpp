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

std::optional<Shape> parse_shape(std::string_view text) {
  const bool bracketed = text.starts_with('[') && text.ends_with(']');
  if (bracketed) text = text.substr(1, text.size() - 2);
  Shape shape;
  while (!text.empty()) {
    std::string digits(text.substr(0, text.find(bracketed ? ',' : 'x')));
    if (digits.size() + 1 == text.size()) return std::nullopt;
    text.remove_prefix(std::min(text.size(), digits.size() + 1));
    std::erase(digits, ' ');
    if (digits.empty() || digits.size() > 12 ||
        digits.find_first_not_of("0123456789") != std::string::npos) {
      return std::nullopt;
    }
    shape.push_back(std::stoll(digits));
  }
  return shape.empty() && !bracketed ? std::nullopt : std::optional(shape);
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

void parse_shapes(std::string_view text, std::map<std::string, Shape>& shapes) {
  for (std::string_view rest = text; !rest.empty();) {
    std::size_t end = rest.find(',');
    if (rest.find('[') < end) end = rest.find(',', rest.find(']'));
    const std::string_view entry = rest.substr(0, end);
    rest.remove_prefix(std::min(rest.size(), entry.size() + 1));
    // Names from TensorFlow end in `:0`, so the last colon is the one that counts.
    const std::size_t colon = entry.rfind(':');
    const auto shape =
        colon == std::string_view::npos ? std::nullopt : parse_shape(entry.substr(colon + 1));
    if (!shape || colon == 0) {
      reject("--shapes", text,
             "write `NAME:1x3x224x224` or `NAME:[1,3,224,224]`, with commas between inputs");
    }
    shapes[std::string(entry.substr(0, colon))] = *shape;
  }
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

}  // namespace ortune::cli
