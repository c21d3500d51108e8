#include "media/tokenizer/unicode.h"

#include <unicode/uchar.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "base/utf8.h"

namespace ortune::unicode {
namespace {

struct Range {
  char32_t first;
  char32_t last;
};

// Each part of `tokenizers` has its own Unicode version: 8 for BERT's steps, 16 for regular
// expressions and 17 for graphemes. ICU 72 has Unicode 15, so these list what was added since.
// clang-format off
constexpr auto kNewLetters = std::to_array<Range>({
    {0x1C89, 0x1C8A}, {0xA7CB, 0xA7CD}, {0xA7DA, 0xA7DC}, {0x105C0, 0x105F3}, {0x10D4A, 0x10D65},
    {0x10D6F, 0x10D85}, {0x10EC2, 0x10EC4}, {0x11380, 0x11389}, {0x1138B, 0x1138B},
    {0x1138E, 0x1138E}, {0x11390, 0x113B5}, {0x113B7, 0x113B7}, {0x113D1, 0x113D1},
    {0x113D3, 0x113D3}, {0x11BC0, 0x11BE0}, {0x13460, 0x143FA}, {0x16100, 0x1611D},
    {0x16D40, 0x16D6C}, {0x18CFF, 0x18CFF}, {0x1E5D0, 0x1E5ED}, {0x1E5F0, 0x1E5F0},
    {0x2EBF0, 0x2EE5D},
});
constexpr auto kNewNumbers = std::to_array<Range>({
    {0x10D40, 0x10D49}, {0x116D0, 0x116E3}, {0x11BF0, 0x11BF9}, {0x16130, 0x16139},
    {0x16D70, 0x16D79}, {0x1CCF0, 0x1CCF9}, {0x1E5F1, 0x1E5FA},
});
constexpr auto kNewMarks = std::to_array<Range>({
    {0x897, 0x897}, {0x10D69, 0x10D6D}, {0x10EFC, 0x10EFC}, {0x113B8, 0x113C0}, {0x113C2, 0x113C2},
    {0x113C5, 0x113C5}, {0x113C7, 0x113CA}, {0x113CC, 0x113D0}, {0x113D2, 0x113D2},
    {0x113E1, 0x113E2}, {0x11F5A, 0x11F5A}, {0x1611E, 0x1612F}, {0x1E5EE, 0x1E5EF},
});
constexpr auto kNewExtenders = std::to_array<Range>({
    {0x897, 0x897}, {0x1ACF, 0x1ADD}, {0x1AE0, 0x1AEB}, {0x10D69, 0x10D6D}, {0x10EFA, 0x10EFC},
    {0x113B8, 0x113C0}, {0x113C2, 0x113C2}, {0x113C5, 0x113C5}, {0x113C7, 0x113CA},
    {0x113CC, 0x113D0}, {0x113D2, 0x113D2}, {0x113E1, 0x113E2}, {0x11B60, 0x11B67},
    {0x11F5A, 0x11F5A}, {0x1611E, 0x1612F}, {0x1E5EE, 0x1E5EF}, {0x1E6E3, 0x1E6E3},
    {0x1E6E6, 0x1E6E6}, {0x1E6EE, 0x1E6EF}, {0x1E6F5, 0x1E6F5},
});
// clang-format on

/// BERT's own list. It leaves out some of Unicode's ideographs.
constexpr auto kIdeographs = std::to_array<Range>({
    {0x3400, 0x4DBF},
    {0x4E00, 0x9FFF},
    {0xF900, 0xFAFF},
    {0x20000, 0x2A6DF},
    {0x2A700, 0x2B81F},
    {0x2B920, 0x2CEAF},
    {0x2F800, 0x2FA1F},
});

bool in_ranges(std::span<const Range> ranges, char32_t c) {
  if (c < ranges.front().first) return false;
  const auto range = std::ranges::lower_bound(ranges, c, {}, &Range::last);
  return range != ranges.end() && range->first <= c;
}

bool is_one_of(std::u32string_view list, char32_t c) { return std::ranges::count(list, c) > 0; }

bool has_category(char32_t c, std::uint32_t mask) {
  return (U_GET_GC_MASK(static_cast<UChar32>(c)) & mask) != 0;
}

/// Whether an assigned character was in that major version of Unicode. This keeps the classes the
/// same under a newer ICU.
bool existed_in(int version, char32_t c) {
  std::array<std::uint8_t, U_MAX_VERSION_LENGTH> age{};
  u_charAge(static_cast<UChar32>(c), age.data());
  return std::cmp_less_equal(age[0], version);
}

bool control_rule(char32_t c) {
  if (!has_category(c, U_GC_CC_MASK | U_GC_CF_MASK | U_GC_CO_MASK)) return c == 0xFFFD;
  return existed_in(8, c) && !is_one_of(U"\t\n\r", c);
}

/// The listed characters have changed their category since Unicode 8.
bool accent_rule(char32_t c) {
  if (!has_category(c, U_GC_MN_MASK)) return c == 0x1734 || c == 0x1171E;
  return existed_in(8, c) && !is_one_of(U"\x1885\x1886\xA9BD\x111C9", c);
}

/// BERT also counts ASCII symbols, and two characters that were punctuation in Unicode 8.
bool punctuation_rule(char32_t c) {
  if (has_category(c, U_GC_P_MASK)) return existed_in(8, c);
  return c < 0x80 ? has_category(c, U_GC_S_MASK) : c == 0x166D || c == 0x111C9;
}

bool space_rule(char32_t c) {
  return has_category(c, U_GC_Z_MASK) || (c >= U'\t' && c <= U'\r') || c == 0x85;
}

bool letter_rule(char32_t c) {
  return (has_category(c, U_GC_L_MASK) && existed_in(15, c)) || in_ranges(kNewLetters, c);
}

bool number_rule(char32_t c) {
  return (has_category(c, U_GC_N_MASK) && existed_in(15, c)) || in_ranges(kNewNumbers, c);
}

bool word_rule(char32_t c) {
  const auto code = static_cast<UChar32>(c);
  const bool is_word = u_isUAlphabetic(code) != 0 || c == 0x200C || c == 0x200D ||  // Joiners.
                       has_category(c, U_GC_M_MASK | U_GC_ND_MASK | U_GC_PC_MASK);
  return (is_word && existed_in(15, c)) || in_ranges(kNewLetters, c) || in_ranges(kNewNumbers, c) ||
         in_ranges(kNewMarks, c);
}

std::array<bool, 0x80> ascii_table(bool (*rule)(char32_t)) noexcept {
  std::array<bool, 0x80> members{};
  for (char32_t code = 0; code < members.size(); ++code) members[code] = rule(code);
  return members;
}

template <bool (*kRule)(char32_t)>
const auto kAsciiTable = ascii_table(kRule);

template <bool (*kRule)(char32_t)>
bool with_ascii_table(char32_t c) {
  return c < 0x80 ? kAsciiTable<kRule>[c] : kRule(c);
}

utf8proc_int32_t code_of(char32_t c) { return static_cast<utf8proc_int32_t>(c); }

int combining_class(utf8proc_int32_t code) { return utf8proc_get_property(code)->combining_class; }

/// `c`, or a substitute if utf8proc and `tokenizers` disagree on whether it extends a grapheme.
utf8proc_int32_t for_graphemes(char32_t c) {
  const bool extends = extends_grapheme(c);
  if (extends != utf8proc_grapheme_break('a', code_of(c))) return code_of(c);
  return extends ? 0x301 : 'a';
}

}  // namespace

bool is_control(char32_t c) { return with_ascii_table<control_rule>(c); }
bool is_ideograph(char32_t c) { return in_ranges(kIdeographs, c); }
bool is_accent(char32_t c) { return with_ascii_table<accent_rule>(c); }
bool is_space(char32_t c) { return with_ascii_table<space_rule>(c); }
bool is_punctuation(char32_t c) { return with_ascii_table<punctuation_rule>(c); }
bool is_word(char32_t c) { return with_ascii_table<word_rule>(c); }
bool is_letter(char32_t c) { return with_ascii_table<letter_rule>(c); }
bool is_number(char32_t c) { return with_ascii_table<number_rule>(c); }

bool is_mark(char32_t c) { return *utf8proc_category_string(code_of(c)) == 'M'; }

bool extends_grapheme(char32_t c) {
  const int kind = u_getIntPropertyValue(static_cast<UChar32>(c), UCHAR_GRAPHEME_CLUSTER_BREAK);
  const bool extends = kind == U_GCB_EXTEND || kind == U_GCB_SPACING_MARK || kind == U_GCB_ZWJ;
  return (extends && existed_in(15, c)) || in_ranges(kNewExtenders, c);
}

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
