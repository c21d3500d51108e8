#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ortune {

/// SentencePiece's precompiled normalisation rules: a double-array trie of UTF-8 sequences, and
/// their replacements. They are applied as `tokenizers` does, which is not quite SentencePiece's
/// way.
class Charsmap {
 public:
  explicit Charsmap(std::string_view base64);
  void apply(std::u32string& text) const;

 private:
  /// Appends the replacement of the shortest rule that starts `text`. False if there is none.
  bool replace(std::string_view text, std::u32string& result) const;

  std::vector<std::uint32_t> trie_;
  std::string replacements_;  ///< Each ends with a zero byte.
};

}  // namespace ortune
