#pragma once

// The values of flags. Each throws Error (`invalid_argument`) for one that is malformed.

#include <array>
#include <chrono>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/shape_ranges.h"

namespace ortune::cli {

[[noreturn]] void reject_value(std::string_view flag, std::string_view text,
                               const std::string& hint);

/// Any finite number.
double parse_number(std::string_view flag, const std::string& text, const std::string& hint);

/// `0.485,0.456,0.406`, or one number for all three channels.
std::array<double, 3> parse_channels(std::string_view flag, std::string_view text);

/// `90`, `90s`, `500ms`, `2m` or `1h`.
std::chrono::duration<double> parse_duration(std::string_view flag, std::string_view text);

/// `x:1x3x224x224,mask:[1,64]`; adds to `shapes`.
void parse_shapes(std::string_view flag, std::string_view text,
                  std::map<std::string, Shape>& shapes);

/// `batch=1:8:64,length=128`; adds to `dims`.
void parse_dims(std::string_view text, std::map<std::string, DimensionRange>& dims);

/// `cuda`, `cuda:90%` or `cuda:0.9`.
std::pair<std::string, double> parse_requirement(std::string_view text);

/// `1,8,32`, or `FIRST:LAST:STEP`, which goes from FIRST through the multiples of STEP.
std::vector<int> parse_sizes(std::string_view flag, std::string_view text);

double parse_positive(std::string_view flag, std::string_view text, double most, bool whole);

/// `0.95` or `95%`.
double parse_share(std::string_view flag, std::string_view text);

}  // namespace ortune::cli
