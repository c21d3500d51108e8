#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace ortune {

/// The offset of the first byte that is not valid UTF-8, if there is one.
std::optional<std::size_t> find_invalid_utf8(std::string_view text);

constexpr bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

/// The code points of valid UTF-8.
std::size_t count_characters(std::string_view text);

/// Invalid bytes become U+FFFD.
std::u32string decode_utf8(std::string_view text);

/// Replaces each maximal invalid subsequence with one U+FFFD, as Rust and Python do.
std::string repair_utf8(std::string_view text);

void append_utf8(std::string& text, char32_t code_point);
std::string encode_utf8(std::u32string_view text);

}  // namespace ortune
