#pragma once

// Fits text into a terminal's columns. Widths count a wide character as two.

#include <cstddef>
#include <string>
#include <string_view>

#include "cli/text.h"

namespace ortune::cli {

std::size_t display_width(std::string_view text);
/// Escaped, and cut to end in `...` if it is wider than `columns`.
std::string shortened_to(std::size_t columns, std::string_view text);
/// Escaped, and broken at spaces. A word that fits no line is broken too. Lines after the first
/// start with `hang` spaces. There is at least one line.
Words wrap_lines(std::string_view text, std::size_t columns, std::size_t hang = 0);
/// `lead`, then `text` in lines that are indented by the width of `lead`.
std::string wrap_after(std::string_view lead, std::string_view text, std::size_t columns);

}  // namespace ortune::cli
