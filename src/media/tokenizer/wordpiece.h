#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "media/tokenizer/token_model.h"

namespace ortune {

/// Greedy longest-match tokenisation. If any part of a word has no match, the word is one unknown.
class WordPiece final : public TokenModel {
 public:
  explicit WordPiece(const TokenizerFile& file);
  void encode(std::string_view word, TokenIds& ids) const override;

 private:
  /// Appends the longest piece that starts `rest`, and returns its length there; 0 if none does.
  std::size_t take_piece(std::string_view prefix, std::string_view rest, TokenIds& ids) const;

  std::string prefix_;
  std::int32_t longest_word_ = 0;
  std::int32_t unknown_ = 0;
};

}  // namespace ortune
