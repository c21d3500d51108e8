#include "base/utf8.h"

#include <unicode/unistr.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>

namespace ortune {
namespace {

struct Decoded {
  char32_t code_point;
  std::size_t length;  ///< 0 for an invalid sequence.
};

Decoded decode_first(std::string_view text) {
  if (const auto byte = static_cast<unsigned char>(text[0]); byte < 0x80) return {byte, 1};
  utf8proc_int32_t code_point = 0;
  const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                       static_cast<utf8proc_ssize_t>(text.size()), &code_point);
  if (length <= 0) return {U'\uFFFD', 0};
  return {static_cast<char32_t>(code_point), static_cast<std::size_t>(length)};
}

}  // namespace

std::optional<std::size_t> find_invalid_utf8(std::string_view text) {
  for (std::size_t offset = 0; offset < text.size();) {
    const std::size_t length = decode_first(text.substr(offset)).length;
    if (length == 0) return offset;
    offset += length;
  }
  return std::nullopt;
}

std::size_t count_characters(std::string_view text) {
  return text.size() - static_cast<std::size_t>(std::ranges::count_if(text, continues_character));
}

std::u32string decode_utf8(std::string_view text) {
  std::u32string decoded;
  decoded.reserve(text.size());
  while (!text.empty()) {
    const auto [code_point, length] = decode_first(text);
    decoded += code_point;
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return decoded;
}

std::string repair_utf8(std::string_view text) {
  std::string repaired;
  icu::UnicodeString::fromUTF8(text).toUTF8String(repaired);
  return repaired;
}

void append_utf8(std::string& text, char32_t code_point) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto length = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code_point), bytes.data());
  text.append(bytes.begin(), bytes.begin() + length);
}

std::string encode_utf8(std::u32string_view text) {
  std::string encoded;
  encoded.reserve(text.size());
  for (const char32_t code_point : text) append_utf8(encoded, code_point);
  return encoded;
}

}  // namespace ortune
