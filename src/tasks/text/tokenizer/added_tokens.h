#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace ortune {

/// Tokens that are matched whole, before a text is split into words.
class AddedTokens {
 public:
  struct Piece {
    std::u32string_view text;
    std::optional<std::int32_t> id;  ///< Unset for the text between tokens.
  };

  /// With `single_word`, the token does not match inside a longer word.
  void add(std::u32string content, std::int32_t id, bool single_word);
  /// Cuts `text` at the leftmost, then longest, matches.
  [[nodiscard]] std::vector<Piece> split(std::u32string_view text) const;
  /// The length of the longest token.
  [[nodiscard]] std::size_t longest() const { return longest_; }

 private:
  struct Token {
    std::u32string content;
    std::int32_t id;
    bool single_word;
  };
  [[nodiscard]] const Token* longest_at(std::u32string_view text) const;

  std::unordered_map<char32_t, std::vector<Token>> by_first_;
  std::size_t longest_ = 0;
};

}  // namespace ortune
