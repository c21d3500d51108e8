#include "media/tokenizer/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 32
#include <pcre2.h>

#include <array>
#include <new>

#include "base/utf8.h"
#include "media/tokenizer/unsupported.h"

namespace ortune {
namespace {

[[noreturn]] void refuse(std::u32string_view expression) {
  refuse_part("regular expression", encode_utf8(expression.substr(0, 200)));
}

/// The PCRE2 equivalent of Oniguruma's escape `\letter`; empty if there is none.
std::u32string translate_escape(char32_t letter, bool in_class) {
  const std::u32string word = UR"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc})";
  // Outside a class, Oniguruma also counts Latin-1's superscripts and fractions.
  const std::u32string latin = U"²³¹¼½¾";
  switch (letter) {
    case U's': return UR"(\p{White_Space})";
    case U'S': return UR"(\P{White_Space})";
    case U'v': return UR"(\x0B)";
    case U'w': return in_class ? word : U"[" + word + latin + U"]";
    case U'W': return in_class ? U"" : U"[^" + word + latin + U"]";
    default: break;
  }
  if (std::u32string_view(U"bBhHGKQEV").find(letter) != std::u32string_view::npos) return {};
  return {U'\\', letter};
}

std::u32string translate(std::u32string_view expression) {
  std::u32string result;
  bool in_class = false;
  for (std::size_t i = 0; i < expression.size(); ++i) {
    const std::u32string_view rest = expression.substr(i);
    if (rest[0] == U'\\' && rest.size() > 1) {
      const std::u32string escape = translate_escape(expression[++i], in_class);
      if (escape.empty()) refuse(expression);
      result += escape;
      continue;
    }
    const bool differs = in_class ? rest[0] == U'[' || rest.starts_with(U"&&")
                                  : rest.starts_with(U"(?m") || rest.starts_with(U"{,");
    if (differs) refuse(expression);
    if (rest[0] == U'[' || rest[0] == U']') in_class = rest[0] == U'[';
    result += rest[0];
  }
  return result;
}

PCRE2_SPTR units_of(std::u32string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::string message_of(int code) {
  std::array<PCRE2_UCHAR, 256> buffer{};
  const int length = pcre2_get_error_message(code, buffer.data(), buffer.size());
  return encode_utf8(std::u32string(buffer.begin(), buffer.begin() + (length < 0 ? 0 : length)));
}

}  // namespace

Regex::Regex(std::u32string_view expression) {
  const std::u32string translated = translate(expression);
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code =
      pcre2_compile(units_of(translated), translated.size(),
                    PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE, &error, &offset, nullptr);
  if (code == nullptr) refuse(expression);
  code_.reset(code, pcre2_code_free);
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);  // Where this fails, the interpreter runs.
}

std::vector<Match> Regex::find_all(std::u32string_view text) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data(
      pcre2_match_data_create(1, nullptr), &pcre2_match_data_free);
  if (!data) throw std::bad_alloc();
  std::vector<Match> matches;
  for (std::size_t from = 0; from <= text.size() && !text.empty();) {
    const auto search = [&](std::uint32_t options) {
      return pcre2_match(code_.get(), units_of(text), text.size(), from,
                         options | PCRE2_NO_UTF_CHECK, data.get(), nullptr);
    };
    int result = search(0);
    if (result == PCRE2_ERROR_JIT_STACKLIMIT) result = search(PCRE2_NO_JIT);
    if (result == PCRE2_ERROR_NOMATCH) break;
    if (result < 0) reject_tokenizer("a regular expression in it failed: " + message_of(result));
    const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(data.get());
    const Match match{.start = bounds[0], .end = bounds[1]};
    const bool empty = match.start == match.end;
    if (!empty || matches.empty() || matches.back().end != match.end) matches.push_back(match);
    from = match.end + (empty ? 1 : 0);
  }
  return matches;
}

}  // namespace ortune
