#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ortune::cli {

/// Escapes control characters, so that a name from a file cannot command the terminal.
std::string printable(std::string_view text, bool keep_newlines = false);

/// `90.4 MB`.
std::string format_bytes(std::uint64_t bytes);
/// `22,565,376`.
std::string format_count(std::uint64_t count);
/// At least three significant digits, and no exponent.
std::string format_number(double value);

/// Rows of cells in aligned columns. `alignment` has an `l` or an `r` for each column.
std::string format_table(const std::vector<std::vector<std::string>>& rows,
                         std::string_view alignment, std::string_view indent = "");

}  // namespace ortune::cli
