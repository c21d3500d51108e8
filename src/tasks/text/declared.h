#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "models/model_files.h"
#include "ortune/embedder.h"
#include "ortune/error.h"
#include "tasks/text/dense.h"
#include "tasks/text/prompts.h"

namespace ortune {

/// What a model's files say about the way from a text to its vector or score.
struct Declared {
  Prompts prompts;
  bool lowercase = false;
  Json tokenizer;  ///< What transformers would hand its tokenizer class.

  std::optional<int> max_tokens;
  std::map<TextKind, int> tokens_by_kind;  ///< Where that differs for a kind of text.
  std::optional<int> positions;            ///< The most tokens that the position table allows.
  int first_position = 0;                  ///< The row of that table for a text's first token.

  std::vector<std::string> adapters;  ///< The names of those that the input `task_id` picks.
  std::string pooling;  ///< As sentence-transformers names it; modes in use are joined by `+`.
  bool pools_prompt = true;
  std::vector<Dense> dense;
  std::optional<bool> normalize;  ///< Unset if there is no list of modules.
  std::optional<int> dimensions;
  /// Why the steps after the graph cannot be taken, which matters only if it does not take them
  /// itself.
  std::optional<Error> unusable;

  Activation activation;  ///< Of a cross-encoder's logit.
};

/// Reads the files of sentence-transformers and transformers, for an embedding model or, with
/// `scores`, a cross-encoder. One that a Hub export lacks comes from its source model, and it is
/// an error when that cannot be read. Throws Error (`unsupported`) for a
/// setting that cannot be followed.
Declared read_declared(const ModelFiles& files, bool scores);

/// The same for the files of transformers alone, which say how texts are tokenized and cut.
Declared read_transformers_files(const ModelFiles& files);

}  // namespace ortune
