#pragma once

#include <cstddef>
#include <string_view>

#include "base/json.h"
#include "tasks/text/tokenizer/added_tokens.h"
#include "tasks/text/tokenizer/normalizer.h"
#include "tasks/text/tokenizer/pre_tokenizer.h"
#include "tasks/text/tokenizer/wordpiece.h"

namespace ortune {

struct Encoding {
  TokenIds ids;
  bool truncated = false;
};

/// Gives the ids that Hugging Face `tokenizers` gives. The file's own padding and length limit are
/// left aside, since exports often carry wrong ones. Safe to call from several threads.
class Tokenizer {
 public:
  /// Takes the parsed tokenizer.json. Throws Json::exception if it is malformed.
  /// `lowercase` is sentence-transformers' step before the tokenizer.
  explicit Tokenizer(const Json& config, bool lowercase = false);

  /// `max_tokens` counts the special tokens, and must exceed special_tokens().
  [[nodiscard]] Encoding encode(std::string_view text, std::size_t max_tokens) const;

  [[nodiscard]] std::size_t special_tokens() const { return prefix_.size() + suffix_.size(); }
  [[nodiscard]] std::int32_t padding_id() const { return padding_id_; }
  [[nodiscard]] const WordPiece& vocabulary() const { return model_; }

 private:
  void read_post_processor(const Json& config);
  void read_template(const Json& config);
  [[nodiscard]] TokenIds encode_all(std::string_view text) const;
  [[nodiscard]] TokenIds encode_enough(std::string_view text, std::size_t count) const;

  WordPiece model_;
  Normalizer normalizer_;
  PreTokenizer pre_tokenizer_;
  AddedTokens raw_tokens_;
  AddedTokens normalized_tokens_;
  TokenIds prefix_;
  TokenIds suffix_;
  std::int32_t padding_id_ = 0;
  bool keeps_end_;
  bool lowercase_;
};

}  // namespace ortune
