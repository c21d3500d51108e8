#include <fmt/format.h>

#include "base/utf8.h"
#include "ortune/text.h"

namespace ortune {
namespace {

bool needs_escape(char32_t c) {
  const bool control = c < 0x20 || (c >= 0x7F && c <= 0x9F);
  // The line and paragraph separators; then embeddings, overrides and isolates.
  return control || (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
}

}  // namespace

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const std::size_t valid = find_invalid_utf8(text).value_or(text.size());
    for (const char32_t c : decode_utf8(text.substr(0, valid))) {
      if (!needs_escape(c)) {
        append_utf8(safe, c);
      } else if (c < 0x80) {
        safe += fmt::format("\\x{:02x}", static_cast<unsigned>(c));
      } else {
        safe += fmt::format("\\u{:04x}", static_cast<unsigned>(c));
      }
    }
    if (valid == text.size()) break;
    safe += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[valid]));
    text.remove_prefix(valid + 1);
  }
  return safe;
}

}  // namespace ortune
