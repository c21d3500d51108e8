#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/json.h"

namespace ortune {

using TokenIds = std::vector<std::int32_t>;

/// The `model` of tokenizer.json, when that is WordPiece: the longest piece first.
class WordPiece {
 public:
  explicit WordPiece(const Json& config);

  /// Appends the pieces of `word`, or the unknown token if any part has none.
  void encode(std::u32string_view word, TokenIds& ids) const;
  /// The entries that are plain lower-case words, sorted.
  [[nodiscard]] std::vector<std::string> plain_words() const;

 private:
  struct Hash : std::hash<std::u32string_view> {
    using is_transparent = void;
  };
  using Table = std::unordered_map<std::u32string, std::int32_t, Hash, std::equal_to<>>;

  Table starts_;
  Table continuations_;  ///< Without their prefix.
  std::size_t longest_piece_ = 0;
  std::size_t longest_word_ = 0;
  std::int32_t unknown_ = 0;
};

}  // namespace ortune
