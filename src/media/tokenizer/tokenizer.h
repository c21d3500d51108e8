#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/json.h"
#include "media/tokenizer/added_tokens.h"
#include "media/tokenizer/decoder.h"
#include "media/tokenizer/normalizer.h"
#include "media/tokenizer/placed_token.h"
#include "media/tokenizer/post_processor.h"
#include "media/tokenizer/pre_tokenizer.h"
#include "media/tokenizer/token_model.h"
#include "store/memos.h"

namespace ortune {

enum class SpecialTokens { keep, skip };

/// Which text of a pair loses tokens when the two are too long.
enum class Truncation { longest_first, only_first, only_second };

/// Produces the same ids as Hugging Face `tokenizers`. The file's own padding and length limit are
/// ignored, because exports often have wrong ones. Thread-safe.
class Tokenizer {
 public:
  /// Parses tokenizer.json. Throws Error if it is malformed or unsupported. `lowercase` adds
  /// sentence-transformers' step before the normaliser. `settings` is tokenizer_config.json, which
  /// takes precedence, as in transformers. A large file's tables are cached in `memos`.
  static Tokenizer parse(std::string_view text, bool lowercase = false, const Memos& memos = {},
                         const Json& settings = {});

  /// `max_tokens` counts the special tokens, and must exceed special_tokens(). A long text keeps
  /// its end if the file says so, or with `keep_end`.
  [[nodiscard]] Encoding encode(std::string_view text, std::size_t max_tokens,
                                bool keep_end = false) const;
  /// The start of a text, with no special tokens around it.
  [[nodiscard]] Encoding encode_bare(std::string_view text, std::size_t max_tokens) const;
  /// Throws Error if `strategy` cannot make the texts fit.
  [[nodiscard]] Encoding encode_pair(std::string_view first, std::string_view second,
                                     std::size_t max_tokens,
                                     Truncation strategy = Truncation::longest_first,
                                     bool keep_end = false) const;
  /// All tokens of `text`, which is UTF-8. It is many times slower than encode().
  [[nodiscard]] std::vector<PlacedToken> place(std::string_view text, SpecialTokens special) const;
  /// Ids that have no token are left out.
  [[nodiscard]] std::string decode(std::span<const std::int32_t> ids,
                                   SpecialTokens special = SpecialTokens::skip) const;

  [[nodiscard]] std::size_t special_tokens() const { return templates_.single.special_tokens(); }
  [[nodiscard]] std::size_t pair_special_tokens() const { return templates_.pair.special_tokens(); }
  /// Where the special tokens go around one text.
  [[nodiscard]] const Template& layout() const { return templates_.single; }
  [[nodiscard]] bool is_special(std::int32_t id) const;
  /// What the settings changed in the file; empty if nothing.
  [[nodiscard]] const std::string& changes() const { return changes_; }
  [[nodiscard]] std::int32_t padding_id() const { return padding_id_; }
  /// The model's own tokens, which need not include the added ones.
  [[nodiscard]] const Vocabulary& vocabulary() const { return model_->vocabulary(); }
  /// The id of any token, added or not.
  [[nodiscard]] std::optional<std::int32_t> find(const std::string& token) const;
  [[nodiscard]] bool has(std::int32_t id) const {
    return vocabulary().token(id) || added_.contains(id);
  }

 private:
  struct Added {
    std::u32string text;
    bool special;
  };

  /// Called after each word, with the index of its first id. Added tokens are in no word.
  using OnWord = std::function<void(std::string_view word, std::size_t first)>;

  Tokenizer(TokenizerFile& file, bool lowercase);
  void read_added_tokens(const Json& tokens, bool split_special);
  /// Appends ids until there are more than `enough`. Returns true if some text was left unread.
  bool append_ids(std::string_view text, std::size_t enough, TokenIds& ids) const;
  bool append_plain(std::u32string_view text, bool opens_input, std::size_t enough, TokenIds& ids,
                    const OnWord& on_word = {}) const;
  [[nodiscard]] TokenIds encode_all(std::string_view text) const;
  [[nodiscard]] TokenIds encode_enough(std::string_view text, std::size_t count) const;
  /// For a text without added tokens, which starts at `offset` of the whole.
  void place_plain(std::string_view text, std::size_t offset,
                   std::vector<PlacedToken>& placed) const;
  /// As in places.cpp.
  [[nodiscard]] std::size_t weigh(std::u32string_view text) const;

  std::shared_ptr<const TokenModel> model_;
  Normalizer normalizer_;
  PreTokenizer pre_tokenizer_;
  PostProcessor templates_;
  Decoder decoder_;
  AddedTokens raw_tokens_;
  AddedTokens normalized_tokens_;
  std::unordered_map<std::string, std::int32_t> added_ids_;
  std::unordered_map<std::int32_t, Added> added_;
  std::int32_t padding_id_ = 0;
  bool keeps_end_;
  bool lowercase_;
  std::string changes_;
};

}  // namespace ortune
