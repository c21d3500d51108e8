#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/json.h"
#include "media/tokenizer/vocabulary.h"
#include "store/memos.h"

namespace ortune {

/// A slot in BPE's table of merges.
struct Merge {
  static constexpr std::uint64_t kFree = UINT64_MAX;

  std::uint64_t pair = kFree;  ///< The left id, then the right one.
  std::uint32_t rank = 0;
  std::int32_t id = 0;
};

/// tokenizer.json, with its large tables kept out of the document: building them as JSON values
/// would take longer than everything else.
struct TokenizerFile {
  /// Throws Error if the text is not JSON, or a table is malformed.
  explicit TokenizerFile(std::string_view text);
  /// Views the bytes from prepared() in place, without copying the tables.
  explicit TokenizerFile(const Memo& memo);

  /// Serialises it for a memo. Call this after a TokenModel has been built from it.
  [[nodiscard]] std::string prepared() const;

  Json config;  ///< Its `model.vocab` and `model.merges` are left empty.
  Vocabulary vocabulary;
  Table<double> scores;  ///< By id, if the vocabulary is a list.
  std::vector<std::pair<std::string, std::string>> merges;
  // A TokenModel fills in the one that it needs, if it is empty.
  Table<Merge> merge_slots;
  Table<std::uint16_t> reach;
};

/// Applies the `settings` of tokenizer_config.json to `file.config`, as transformers does. Parts
/// that already agree are not touched. Throws Error for an unsupported setting.
void apply_settings(const Json& settings, TokenizerFile& file);

/// Throws Error unless `value` is a whole number that fits an id.
std::int32_t read_id(const Json& value);
std::u32string read_text(const Json& value);
/// Throws Error unless `value` is a string of one character.
char32_t read_character(const Json& value);

}  // namespace ortune
