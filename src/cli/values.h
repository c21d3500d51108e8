#pragma once

// The values of flags. Each throws Error (`invalid_argument`) for one that is malformed.

#include <chrono>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/tensor.h"
#include "ortune/tune.h"

namespace ortune::cli {

/// `90`, `90s`, `500ms`, `2m` or `1h`.
std::chrono::duration<double> parse_duration(std::string_view flag, std::string_view text);

/// `x:1x3x224x224,mask:[1,64]`; adds to `shapes`.
void parse_shapes(std::string_view flag, std::string_view text,
                  std::map<std::string, Shape>& shapes);

/// `batch=1:8:64,length=128`; adds to `dims`.
void parse_dims(std::string_view text, std::map<std::string, DimensionRange>& dims);

/// `cuda`, `cuda:90%` or `cuda:0.9`.
std::pair<std::string, double> parse_requirement(std::string_view text);

/// `6.1,7.0`; adds to `words`.
void split_commas(std::string_view text, std::vector<std::string>& words);

/// `1e-3` for every output, or `NAME=1e-3` for one.
void parse_error_limit(std::string_view text, Gate& gate);
/// The same for a least cosine.
void parse_cosine_limit(std::string_view text, Gate& gate);

/// `1,8,32`, or `FIRST:LAST:STEP`, which goes from FIRST through the multiples of STEP.
std::vector<int> parse_sizes(std::string_view flag, std::string_view text);

double parse_positive(std::string_view flag, std::string_view text, double most, bool whole);

/// `0.95` or `95%`.
double parse_share(std::string_view flag, std::string_view text);

}  // namespace ortune::cli
