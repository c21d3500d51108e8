#pragma once

// Characters as Hugging Face `tokenizers` sees them.

#include <string>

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

void lowercase(std::u32string& text);

enum class Form { nfc, nfd, nfkc, nfkd };
void normalize(std::u32string& text, Form form);

}  // namespace ortune::unicode
