#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "models/model_files.h"
#include "ortune/embedder.h"
#include "ortune/error.h"
#include "tasks/text/dense.h"

namespace ortune {

/// What a model's files say about making embeddings with it.
struct Declared {
  std::string pooling;  ///< As sentence-transformers names it; modes in use are joined by `+`.
  std::optional<bool> normalize;
  std::optional<int> max_tokens;
  bool lowercase = false;
  std::vector<Dense> dense;
  /// Why the steps after the graph cannot be taken, which matters only if it does not take them
  /// itself.
  std::optional<Error> unusable;
  std::map<TextKind, std::string> prompts;
  bool pools_prompt = true;

  std::optional<int> tokenizer_limit;
  std::optional<int> positions;  ///< The most tokens that the position table allows.
  int first_position = 0;        ///< The row of that table for a text's first token.
};

/// Reads the model's own sentence-transformers files or, if it has none, its source model's.
Declared read_declared(const ModelFiles& files);

}  // namespace ortune
