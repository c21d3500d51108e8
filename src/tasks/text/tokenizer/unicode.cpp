#include "tasks/text/tokenizer/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <span>
#include <vector>

namespace ortune::unicode {
namespace {

struct Range {
  char32_t first;
  char32_t last;
};

#include "tasks/text/tokenizer/unicode_classes.inc"

bool contains(std::span<const Range> ranges, char32_t c) {
  const auto range = std::ranges::lower_bound(ranges, c, {}, &Range::last);
  return range != ranges.end() && range->first <= c;
}

utf8proc_int32_t code_of(char32_t c) { return static_cast<utf8proc_int32_t>(c); }

int combining_class(utf8proc_int32_t code) { return utf8proc_get_property(code)->combining_class; }

}  // namespace

bool is_control(char32_t c) { return contains(kControl, c); }
bool is_ideograph(char32_t c) { return contains(kIdeograph, c); }
bool is_accent(char32_t c) { return contains(kAccent, c); }
bool is_space(char32_t c) { return contains(kSpace, c); }
bool is_punctuation(char32_t c) { return contains(kPunctuation, c); }

bool is_mark(char32_t c) { return *utf8proc_category_string(code_of(c)) == 'M'; }

bool is_word(char32_t c) {
  const std::string_view category = utf8proc_category_string(code_of(c));
  return category[0] == 'L' || category[0] == 'M' || category == "Nd" || category == "Nl" ||
         category == "Pc";
}

void lowercase(std::u32string& text) {
  for (std::size_t i = 0; i < text.size(); ++i) {
    // The one letter whose lower case is two characters.
    if (text[i] == U'İ') text.replace(i, 1, U"i\u0307");
    text[i] = static_cast<char32_t>(utf8proc_tolower(code_of(text[i])));
  }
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
