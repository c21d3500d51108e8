#include "media/tokenizer/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "base/utf8.h"

namespace ortune::unicode {
namespace {

struct Range {
  char32_t first;
  char32_t last;
};

#include "media/tokenizer/unicode_classes.inc"

constexpr bool search(std::span<const Range> ranges, char32_t c) {
  const auto range = std::ranges::lower_bound(ranges, c, {}, &Range::last);
  return range != ranges.end() && range->first <= c;
}

template <const auto* Ranges>
bool contains(char32_t c) {
  static constexpr auto kAscii = [] {
    std::array<bool, 0x80> members{};
    for (char32_t code = 0; code < members.size(); ++code) members[code] = search(*Ranges, code);
    return members;
  }();
  return c < kAscii.size() ? kAscii[c] : search(*Ranges, c);
}

utf8proc_int32_t code_of(char32_t c) { return static_cast<utf8proc_int32_t>(c); }

int combining_class(utf8proc_int32_t code) { return utf8proc_get_property(code)->combining_class; }

/// `c`, or a substitute if utf8proc and `tokenizers` disagree on whether it extends a grapheme.
utf8proc_int32_t for_graphemes(char32_t c) {
  const bool extends = contains<&kExtender>(c);
  if (extends != utf8proc_grapheme_break('a', code_of(c))) return code_of(c);
  return extends ? 0x301 : 'a';
}

}  // namespace

bool is_control(char32_t c) { return contains<&kControl>(c); }
bool is_ideograph(char32_t c) { return contains<&kIdeograph>(c); }
bool is_accent(char32_t c) { return contains<&kAccent>(c); }
bool is_space(char32_t c) { return contains<&kSpace>(c); }
bool is_punctuation(char32_t c) { return contains<&kPunctuation>(c); }
bool is_word(char32_t c) { return contains<&kWord>(c); }
bool is_letter(char32_t c) { return contains<&kLetter>(c); }
bool is_number(char32_t c) { return contains<&kNumber>(c); }

bool is_mark(char32_t c) { return *utf8proc_category_string(code_of(c)) == 'M'; }

std::size_t grapheme_length(std::u32string_view text) {
  if (text.size() == 1) return 1;
  // Below the combining marks, only CR LF holds together.
  if (text[0] < 0x300 && text[1] < 0x300) return text.starts_with(U"\r\n") ? 2 : 1;
  utf8proc_int32_t state = 0;
  utf8proc_int32_t previous = for_graphemes(text[0]);
  for (std::size_t i = 1; i < text.size(); ++i) {
    const utf8proc_int32_t next = for_graphemes(text[i]);
    if (utf8proc_grapheme_break_stateful(previous, next, &state)) return i;
    previous = next;
  }
  return text.size();
}

void to_utf8(std::u32string_view text, std::string& bytes) {
  bytes.clear();
  for (const char32_t c : text) {
    if (c < 0x80) {
      bytes += static_cast<char>(c);
    } else {
      append_utf8(bytes, c);
    }
  }
}

void lowercase(std::u32string& text) {
  std::u32string lowered;
  lowered.reserve(text.size());
  for (const char32_t c : text) {
    lowered += static_cast<char32_t>(utf8proc_tolower(code_of(c)));
    if (c == U'İ') lowered += U'\u0307';  // The one letter whose lower case is two characters.
  }
  text = std::move(lowered);
}

void normalize(std::u32string& text, Form form) {
  if (std::ranges::all_of(text, [](char32_t c) { return c < 0x80; })) return;
  const bool compatible = form == Form::nfkc || form == Form::nfkd;
  const auto options = static_cast<utf8proc_option_t>(
      compatible ? UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT : UTF8PROC_DECOMPOSE);

  std::vector<utf8proc_int32_t> codes;
  codes.reserve(text.size());
  for (const char32_t c : text) {
    std::array<utf8proc_int32_t, 18> parts{};  // U+FDFA has the longest decomposition.
    const auto count =
        utf8proc_decompose_char(code_of(c), parts.data(), parts.size(), options, nullptr);
    codes.insert(codes.end(), parts.begin(), parts.begin() + count);
  }
  for (auto run = codes.begin(); run != codes.end();) {
    const auto end = std::find_if(run, codes.end(), [](auto c) { return combining_class(c) == 0; });
    if (end - run > 1) std::ranges::stable_sort(run, end, {}, combining_class);
    run = end == run ? end + 1 : end;
  }
  if (form == Form::nfc || form == Form::nfkc) {
    const auto compose = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
    codes.resize(static_cast<std::size_t>(
        utf8proc_normalize_utf32(codes.data(), std::ssize(codes), compose)));
  }
  text.assign(codes.begin(), codes.end());
}

}  // namespace ortune::unicode
