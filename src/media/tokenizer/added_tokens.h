#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace ortune {

/// Tokens that are matched whole, before a text is split into words.
class AddedTokens {
 public:
  struct Token {
    std::int32_t id;
    bool single_word;   ///< It does not match inside a longer word.
    bool strips_left;   ///< It swallows the white space before it.
    bool strips_right;  ///< It swallows the white space after it.
  };
  struct Piece {
    std::u32string_view text;
    std::optional<std::int32_t> id;  ///< Unset for the text between tokens.
  };

  void add(std::u32string_view content, const Token& token);
  /// Cuts `text` at the leftmost, then longest, matches.
  [[nodiscard]] std::vector<Piece> split(std::u32string_view text) const;
  /// The length of the longest token.
  [[nodiscard]] std::size_t longest() const { return longest_; }

 private:
  struct Found {
    const Token* token = nullptr;
    std::size_t length = 0;
  };
  [[nodiscard]] Found longest_at(std::u32string_view text) const;

  // A trie, whose root is node 0.
  std::unordered_map<std::uint64_t, std::size_t> edges_;
  std::unordered_map<std::size_t, Token> tokens_;
  std::size_t longest_ = 0;
};

}  // namespace ortune
