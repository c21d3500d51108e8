#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/plan.h"
#include "ortune/text.h"

namespace ortune::cli {

using Words = std::vector<std::string>;
using Rows = std::vector<Words>;

/// `90.4 MB`.
std::string format_bytes(std::uint64_t bytes);
/// `22,565,376`.
std::string format_count(std::uint64_t count);
/// `1 file`, `1,024 files`.
std::string format_count(std::uint64_t count, std::string_view noun);
/// At least three significant digits, and no exponent.
std::string format_number(double value);
/// `in 2.50 s (400 a second)`.
std::string format_speed(std::size_t count, double seconds);
/// `1.52x (1.40 to 1.66)`.
std::string format_ratio(const Ratio& ratio);
/// `3e-07`, or `0`.
std::string format_error(double relative_error);

std::string join(const Words& words, std::string_view separator = ", ");

/// Rows of cells in aligned columns. `alignment` has an `l` or an `r` for each column.
std::string format_table(const Rows& rows, std::string_view alignment,
                         std::string_view indent = "");

}  // namespace ortune::cli
