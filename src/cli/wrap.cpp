#include "cli/wrap.h"

#include <utf8proc.h>

#include <algorithm>
#include <limits>

namespace ortune::cli {
namespace {

struct Extent {
  std::size_t bytes = 0;
  std::size_t columns = 0;
};

/// The longest start of `text` that fits and ends between two characters.
Extent extent_within(std::size_t columns, std::string_view text) {
  Extent extent;
  while (extent.bytes < text.size()) {
    const std::string_view rest = text.substr(extent.bytes);
    utf8proc_int32_t point = 0;
    const auto bytes = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(rest.data()),
                                        std::ssize(rest), &point);
    const std::size_t width = bytes > 0 ? static_cast<std::size_t>(utf8proc_charwidth(point)) : 1;
    if (extent.columns + width > columns) break;
    extent.bytes += bytes > 0 ? static_cast<std::size_t>(bytes) : 1;
    extent.columns += width;
  }
  return extent;
}

}  // namespace

std::size_t display_width(std::string_view text) {
  return extent_within(std::numeric_limits<std::size_t>::max(), text).columns;
}

std::string shortened_to(std::size_t columns, std::string_view text) {
  std::string safe = printable(text);
  if (display_width(safe) <= columns) return safe;
  const std::size_t dots = std::min<std::size_t>(3, columns);
  return safe.substr(0, extent_within(columns - dots, safe).bytes) + std::string(dots, '.');
}

Words wrap_lines(std::string_view text, std::size_t columns, std::size_t hang) {
  columns = std::max(columns, hang + 2);  // Room for any one character.
  const std::string safe = printable(text);
  std::string_view rest = safe;
  Words lines;
  while (lines.empty() || !rest.empty()) {
    const std::size_t indent = lines.empty() ? 0 : hang;
    std::size_t end = extent_within(columns - indent, rest).bytes;
    if (const std::size_t space = rest.rfind(' ', end);
        end < rest.size() && space != std::string_view::npos && space > 0) {
      end = space;
    }
    lines.emplace_back(indent, ' ').append(rest.substr(0, end));
    rest.remove_prefix(std::min(rest.find_first_not_of(' ', end), rest.size()));
  }
  return lines;
}

std::string wrap_after(std::string_view lead, std::string_view text, std::size_t columns) {
  const std::string indent(display_width(lead), ' ');
  const Words lines = wrap_lines(text, columns - std::min(columns, indent.size()));
  return std::string(lead) + join(lines, '\n' + indent) + '\n';
}

}  // namespace ortune::cli
