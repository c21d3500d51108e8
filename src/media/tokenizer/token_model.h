#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include "media/tokenizer/vocabulary.h"

namespace ortune {

struct TokenizerFile;

/// The `model` of tokenizer.json, which cuts a word into tokens.
class TokenModel {
 public:
  virtual ~TokenModel() = default;

  /// Appends the ids of `word`, which is UTF-8.
  virtual void encode(std::string_view word, TokenIds& ids) const = 0;
  [[nodiscard]] const Vocabulary& vocabulary() const { return vocabulary_; }

 protected:
  explicit TokenModel(Vocabulary vocabulary) : vocabulary_(std::move(vocabulary)) {}

  /// Limits models that try every piece length, where the cost per byte is quadratic in this value.
  static constexpr std::size_t kLongestPiece = 1024;

  static bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }
  /// Where the character after the one at `start` begins.
  static std::size_t next_character(std::string_view text, std::size_t start) {
    ++start;
    while (start < text.size() && !starts_character(text[start])) ++start;
    return start;
  }

 private:
  Vocabulary vocabulary_;
};

std::shared_ptr<const TokenModel> make_wordpiece(const TokenizerFile& file);
/// These also build the tables that `file` lacks, and store them in it.
std::shared_ptr<const TokenModel> make_bpe(TokenizerFile& file);
std::shared_ptr<const TokenModel> make_unigram(TokenizerFile& file);

}  // namespace ortune
