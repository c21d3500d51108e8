#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "models/model_files.h"
#include "ortune/embedder.h"
#include "ortune/error.h"
#include "tasks/text/activation.h"
#include "tasks/text/late_interaction.h"
#include "tasks/text/layers.h"
#include "tasks/text/prompts.h"

namespace ortune {

/// What a task wants of a model of texts.
enum class Gives {
  vector,
  token_vectors,  ///< Of a ColBERT model.
  terms,          ///< SPLADE's.
  // The rest are ways to score a pair.
  logit,         ///< The graph's own.
  pooled_score,  ///< By modules on the pooled vector.
  next_token,    ///< By a causal model's logits for two answers.
};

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
  std::vector<VectorLayer> layers;
  std::optional<bool> normalize;  ///< Unset if there is no list of modules.
  std::optional<int> dimensions;
  /// Why the steps after the graph cannot be taken, which matters only if it does not take them
  /// itself.
  std::optional<Error> unusable;

  Head head;  ///< The settings that modules give one.
  std::optional<LateInteraction> late;
  bool fills_texts = false;  ///< Each is padded to the limit, and the model attends to the padding.

  Activation activation;      ///< Of a cross-encoder's logit.
  std::string chat_template;  ///< Of the tokenizer.
  bool templated = false;     ///< sentence-transformers would put each pair through that template.
  std::string model_type;
  std::size_t hidden_size = 0;
  std::optional<std::int32_t> padding_id;  ///< As config.json has it.
};

/// Reads the files of sentence-transformers and transformers. One that a Hub export lacks comes
/// from its source model, and it is an error when that cannot be read. Throws Error (`unsupported`)
/// for a setting that cannot be followed.
Declared read_declared(const Model& model, Gives gives);

/// The same for the files of transformers alone, which say how texts are tokenized and cut.
Declared read_transformers_files(const Model& model);

/// The model's side files, followed by those of its source model. Unless that is `needed`, it is
/// used only if it is at hand.
ModelFiles with_source(const Model& model, bool needed);

/// A positive length. `transformers` writes 1e30 for none.
std::optional<int> length_member(const Json& config, std::string_view key);

/// The first of these special tokens that a tokenizer's settings name.
std::string special_token(const Json& settings, std::initializer_list<const char*> keys,
                          const char* otherwise);

}  // namespace ortune
