#include "base/python_literals.h"

#include <algorithm>

#include "base/strings.h"
#include "base/utf8.h"

namespace ortune {

std::string_view LiteralReader::take_while(std::string_view characters) {
  rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\r\n")));
  const std::string_view taken = rest_.substr(0, rest_.find_first_not_of(characters));
  rest_.remove_prefix(taken.size());
  return taken;
}

bool LiteralReader::take(std::string_view word) {
  take_while({});
  if (!rest_.starts_with(word)) return false;
  rest_.remove_prefix(word.size());
  return true;
}

std::string_view LiteralReader::name() {
  return take_while("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
}

std::optional<std::int64_t> LiteralReader::number() {
  return parse_integer<std::int64_t>(take_while("0123456789"));
}

bool LiteralReader::read_escape(std::string& text) {
  constexpr std::string_view kLetters = "nrt\\'\"";
  constexpr std::string_view kMeanings = "\n\r\t\\'\"";
  if (rest_.empty()) return false;
  const char letter = rest_[0];
  rest_.remove_prefix(1);
  if (const std::size_t at = kLetters.find(letter); at != std::string_view::npos) {
    text += kMeanings[at];
    return true;
  }
  const std::size_t kind = std::string_view("xuU").find(letter);
  if (kind == std::string_view::npos) return false;
  const std::size_t digits = std::size_t{2} << kind;
  const auto code = parse_integer<std::uint32_t>(rest_.substr(0, digits), 16);
  if (rest_.size() < digits || !code || *code > 0x10FFFF || (*code >= 0xD800 && *code < 0xE000)) {
    return false;
  }
  rest_.remove_prefix(digits);
  append_utf8(text, *code);
  return true;
}

std::optional<std::string> LiteralReader::string() {
  const char quote = take("'") ? '\'' : '"';
  if (quote == '"' && !take("\"")) return std::nullopt;
  std::string text;
  while (!rest_.empty()) {
    const char next = rest_[0];
    rest_.remove_prefix(1);
    if (next == quote) return text;
    if (next != '\\') {
      text += next;
    } else if (!read_escape(text)) {
      break;
    }
  }
  return std::nullopt;
}

}  // namespace ortune
