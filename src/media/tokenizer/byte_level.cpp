#include "media/tokenizer/byte_level.h"

#include <algorithm>
#include <array>

#include "base/utf8.h"
#include "media/tokenizer/unicode.h"

namespace ortune::byte_level {
namespace {

/// Visible Latin-1 stands for itself, and the other bytes take the characters from U+0100 on.
constexpr auto kCharacters = [] {
  std::array<char32_t, 256> characters{};
  char32_t spare = 0x100;
  for (char32_t byte = 0; byte < characters.size(); ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    characters[byte] = visible ? byte : spare++;
  }
  return characters;
}();

/// Negative for a character that stands for no byte.
constexpr auto kBytes = [] {
  std::array<int, std::ranges::max(kCharacters) + 1> bytes{};
  bytes.fill(-1);
  for (int byte = 0; const char32_t c : kCharacters) bytes[c] = byte++;
  return bytes;
}();

enum class CharacterKind { letter, number, space, other };

CharacterKind kind_of(char32_t c) {
  if (unicode::is_letter(c)) return CharacterKind::letter;
  if (unicode::is_space(c)) return CharacterKind::space;
  return unicode::is_number(c) ? CharacterKind::number : CharacterKind::other;
}

}  // namespace

std::size_t word_length(std::u32string_view text) {
  if (text[0] == U'\'') {
    for (const std::u32string_view ending : {U"'s", U"'t", U"'re", U"'ve", U"'m", U"'ll", U"'d"}) {
      if (text.starts_with(ending)) return ending.size();
    }
  }
  std::size_t end = text[0] == U' ' && text.size() > 1 ? 1 : 0;
  const CharacterKind kind = kind_of(text[end++]);
  while (end < text.size() && kind_of(text[end]) == kind) ++end;
  // A run of white space leaves its last character to what follows.
  return kind == CharacterKind::space && end > 1 && end < text.size() ? end - 1 : end;
}

void encode(std::u32string_view text, std::u32string& result) {
  std::string bytes;
  unicode::to_utf8(text, bytes);
  for (const char byte : bytes) result += kCharacters[static_cast<unsigned char>(byte)];
}

std::u32string decode(const std::vector<std::u32string>& tokens) {
  std::string bytes;
  for (const std::u32string& token : tokens) {
    if (std::ranges::all_of(token,
                            [](char32_t c) { return c < kBytes.size() && kBytes[c] >= 0; })) {
      for (const char32_t c : token) bytes += static_cast<char>(kBytes[c]);
    } else {
      bytes += encode_utf8(token);  // An added token, which is plain text.
    }
  }
  return decode_utf8(repair_utf8(bytes));
}

}  // namespace ortune::byte_level
