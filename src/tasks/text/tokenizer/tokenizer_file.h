#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/json.h"
#include "tasks/text/tokenizer/vocabulary.h"

namespace ortune {

/// tokenizer.json, with its large tables kept out of the document: building them as JSON values
/// would take longer than everything else.
struct TokenizerFile {
  /// Throws Error if the text is not JSON, or a table is malformed.
  explicit TokenizerFile(std::string_view text);

  Json config;  ///< Its `model.vocab` and `model.merges` are left empty.
  Vocabulary vocabulary;
  std::vector<double> scores;  ///< By id, if the vocabulary is a list.
  std::vector<std::pair<std::string, std::string>> merges;
};

/// Throws Error unless `value` is a whole number that fits an id.
std::int32_t read_id(const Json& value);
std::u32string read_text(const Json& value);
/// Throws Error unless `value` is a string of one character.
char32_t read_character(const Json& value);

}  // namespace ortune
