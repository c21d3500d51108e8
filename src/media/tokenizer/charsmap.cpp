#include "media/tokenizer/charsmap.h"

#include "base/base64.h"
#include "base/endian.h"
#include "base/utf8.h"
#include "media/tokenizer/unicode.h"
#include "media/tokenizer/unsupported.h"

namespace ortune {
namespace {

[[noreturn]] void reject() { reject_tokenizer("its `precompiled_charsmap` is damaged"); }

/// Unlike decode_base64(), this accepts missing padding.
std::string from_base64(std::string text) {
  text.erase(text.find_last_not_of('=') + 1);
  text.resize((text.size() + 3) / 4 * 4, '=');
  auto bytes = decode_base64(text);
  if (!bytes) reject();
  return std::move(*bytes);
}

std::uint32_t take_little_endian(std::string_view& bytes) {
  if (bytes.size() < 4) reject();
  const auto word = static_cast<std::uint32_t>(little_endian(bytes.substr(0, 4)));
  bytes.remove_prefix(4);
  return word;
}

// The fields of a unit, as the Darts-clone library packs them.
std::uint32_t offset_of(std::uint32_t unit) { return (unit >> 10U) << ((unit & 0x200U) >> 6U); }
std::uint32_t label_of(std::uint32_t unit) { return unit & 0x800000FFU; }
std::uint32_t value_of(std::uint32_t unit) { return unit & 0x7FFFFFFFU; }
bool has_leaf(std::uint32_t unit) { return (unit & 0x100U) != 0; }

}  // namespace

Charsmap::Charsmap(std::string_view base64) {
  const std::string decoded = from_base64(std::string(base64));
  std::string_view bytes = decoded;
  const std::size_t units = take_little_endian(bytes) / 4;
  while (trie_.size() < units) trie_.push_back(take_little_endian(bytes));
  replacements_ = bytes;
  if (trie_.empty() || find_invalid_utf8(replacements_)) reject();
}

bool Charsmap::replace(std::string_view text, std::u32string& result) const {
  const auto unit_at = [&](std::size_t node) {
    if (node >= trie_.size()) reject();
    return trie_[node];
  };
  std::size_t node = offset_of(trie_[0]);
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte == 0) return false;
    node ^= byte;
    const std::uint32_t unit = unit_at(node);
    if (label_of(unit) != byte) return false;
    node ^= offset_of(unit);
    if (!has_leaf(unit)) continue;
    const std::size_t start = value_of(unit_at(node));
    if (start > replacements_.size()) reject();
    result += decode_utf8(replacements_.c_str() + start);
    return true;
  }
  return false;
}

void Charsmap::apply(std::u32string& text) const {
  constexpr std::size_t kLongestWhole = 5;  // In bytes. Longer graphemes go character by character.
  std::u32string result;
  result.reserve(text.size());
  std::string bytes;
  for (std::u32string_view rest = text; !rest.empty();) {
    const std::u32string_view grapheme = rest.substr(0, unicode::grapheme_length(rest));
    rest.remove_prefix(grapheme.size());
    if (grapheme.size() > 1) {
      unicode::to_utf8(grapheme, bytes);
      if (bytes.size() <= kLongestWhole && replace(bytes, result)) continue;
    }
    for (const char32_t c : grapheme) {
      unicode::to_utf8({&c, 1}, bytes);
      if (!replace(bytes, result)) result += c;
    }
    check_growth(text.size(), result.size());
  }
  text = std::move(result);
}

}  // namespace ortune
