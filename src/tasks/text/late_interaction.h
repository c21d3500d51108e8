#pragma once

#include <optional>
#include <string>
#include <vector>

#include "media/tokenizer/tokenizer.h"
#include "models/model_files.h"
#include "tasks/text/marks.h"

namespace ortune {

/// The settings of a ColBERT model.
struct LateInteraction {
  /// From the files of PyLate, else those of Stanford's ColBERT, else those of next-plaid's
  /// exporter, which always says that queries are not expanded. Nothing for any other model.
  static std::optional<LateInteraction> read(const ModelFiles& files);
  /// The same test, which takes a damaged file for a no.
  static bool is_declared(const ModelFiles& files);

  /// Throws Error (`invalid_model`) if the tokenizer lacks a token. `settings` are the tokenizer's.
  [[nodiscard]] Marks marks_for(TextKind kind, const Tokenizer& tokenizer,
                                const Json& settings) const;

  /// Empty for none. Unset where no file says, and the vocabulary must.
  std::optional<std::string> query_marker;
  std::optional<std::string> document_marker;
  /// Unset where the tokenizer's own limit holds.
  std::optional<int> longest_query;
  std::optional<int> longest_document;
  int expanded_length = 0;  ///< Queries are filled up to it with the mask token.
  bool attends_expansion = false;
  std::vector<std::string> skip_words;
  /// Stanford's way with those: the first token of each, and padding. Else each is one token.
  bool encodes_skip_words = false;
  bool skips_unknown = false;  ///< A word that is no token stands for the unknown token.
  bool strips = false;
  bool lowercases = false;
};

}  // namespace ortune
