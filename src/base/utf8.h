#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace ortune {

/// The byte-order mark that some editors put first.
inline constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";

/// The offset of the first byte that is not valid UTF-8, if there is one.
std::optional<std::size_t> find_invalid_utf8(std::string_view text);

/// Invalid bytes become U+FFFD.
std::u32string decode_utf8(std::string_view text);

void append_utf8(std::string& text, char32_t code_point);
std::string encode_utf8(std::u32string_view text);

/// Converts the whole characters in `bytes`, and returns how many bytes those took. A lone
/// surrogate becomes invalid UTF-8.
std::size_t append_utf16(std::string& text, std::string_view bytes, bool big_endian);

}  // namespace ortune
