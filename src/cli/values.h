#pragma once

// The values of flags. Each throws Error (`invalid_argument`) for one that is malformed.

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

namespace ortune::cli {

[[noreturn]] void reject_value(std::string_view flag, std::string_view text,
                               const std::string& hint);

/// Any finite number.
double parse_number(std::string_view flag, const std::string& text, const std::string& hint);

/// `90`, `90s`, `500ms`, `2m` or `1h`.
std::chrono::duration<double> parse_duration(std::string_view flag, std::string_view text);

/// `cuda`, `cuda:90%` or `cuda:0.9`.
std::pair<std::string, double> parse_requirement(std::string_view text);

/// `1,8,32`, or `FIRST:LAST:STEP`, which goes from FIRST through the multiples of STEP.
std::vector<int> parse_sizes(std::string_view flag, std::string_view text);

/// A whole number from 1 up.
int parse_count(std::string_view flag, std::string_view text);

/// `0.95` or `95%`.
double parse_share(std::string_view flag, std::string_view text);

}  // namespace ortune::cli
