#pragma once

// GPT-2's scheme, in which each byte of UTF-8 is written as one visible character.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace ortune::byte_level {

/// The length of the first word of non-empty `text`, by GPT-2's pattern. This avoids PCRE2, whose
/// definition of a letter depends on the installed version.
std::size_t word_length(std::u32string_view text);

/// Appends the character for each byte of `text`.
void encode(std::u32string_view text, std::u32string& result);

/// The text of these tokens. Broken sequences become U+FFFD.
std::u32string decode(const std::vector<std::u32string>& tokens);

}  // namespace ortune::byte_level
