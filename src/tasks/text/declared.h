#pragma once

#include <optional>
#include <string>

#include "models/model_files.h"

namespace ortune {

/// What a model's files say about making embeddings with it.
struct Declared {
  std::string pooling;  ///< As sentence-transformers names it; modes in use are joined by `+`.
  std::optional<bool> normalize;
  std::optional<int> max_tokens;
  bool lowercase = false;
  std::string other_module;  ///< A step besides the graph, pooling and normalisation.
  std::string prompt;        ///< What sentence-transformers puts before every text.

  std::optional<int> tokenizer_limit;
  std::optional<int> positions;  ///< The most tokens that the position table allows.
  int first_position = 0;        ///< The row of that table for a text's first token.
};

/// Reads the model's own sentence-transformers files or, if it has none, its source model's.
Declared read_declared(const ModelFiles& files);

}  // namespace ortune
