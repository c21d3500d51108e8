#pragma once

// Characters as Hugging Face `tokenizers` sees them.

#include <cstddef>
#include <string>
#include <string_view>

namespace ortune::unicode {

bool is_control(char32_t c);
bool is_ideograph(char32_t c);
bool is_accent(char32_t c);
bool is_space(char32_t c);
bool is_punctuation(char32_t c);
/// Any combining mark, spacing or not.
bool is_mark(char32_t c);
/// What `\w` matches.
bool is_word(char32_t c);
/// What `\p{L}` matches.
bool is_letter(char32_t c);
/// What `\p{N}` matches.
bool is_number(char32_t c);
/// Whether it joins the grapheme cluster of a letter before it.
bool extends_grapheme(char32_t c);

/// The length of the extended grapheme cluster that starts `text`, which is not empty.
std::size_t grapheme_length(std::u32string_view text);

/// Overwrites `bytes`, so that a loop can reuse its storage.
void to_utf8(std::u32string_view text, std::string& bytes);

void lowercase(std::u32string& text);

enum class Form { nfc, nfd, nfkc, nfkd };
void normalize(std::u32string& text, Form form);

}  // namespace ortune::unicode
