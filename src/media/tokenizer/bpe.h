#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "media/tokenizer/token_model.h"
#include "media/tokenizer/tokenizer_file.h"

namespace ortune {

/// Byte-pair encoding: starts from characters, and joins neighbours in the order of `merges`.
class Bpe final : public TokenModel {
 public:
  explicit Bpe(TokenizerFile& file);
  void encode(std::string_view word, TokenIds& ids) const override;

 private:
  [[nodiscard]] std::int32_t require(std::string_view token, std::string_view user) const;
  [[nodiscard]] const Merge* merge_of(std::int32_t left, std::int32_t right) const;
  void append_characters(std::string_view word, TokenIds& ids) const;
  /// Merges the ids from `first` on, in place.
  void merge(TokenIds& ids, std::size_t first) const;

  Table<Merge> merges_;
  std::string prefix_;
  std::string suffix_;
  std::optional<std::string> unknown_;
  bool fuse_unknown_ = false;
  bool byte_fallback_ = false;
  bool whole_words_first_ = false;
};

}  // namespace ortune
