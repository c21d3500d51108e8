#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "media/tokenizer/vocabulary.h"
#include "ortune/model.h"
#include "ortune/tensor.h"

namespace ortune {

/// One text, or one pair of texts, as the model gets it.
struct EncodedText {
  TokenIds ids;
  TokenIds types;  ///< Empty means all 0.
  bool truncated = false;
  std::size_t unpooled = 0;  ///< How many tokens at its start are left out of pooling.
  bool unscaled = false;     ///< Its vector keeps its length.
  // As Marks give them.
  std::size_t filler = 0;  ///< How many tokens at its end only fill it up.
  bool attends_filler = true;
  std::span<const std::int32_t> skipped;
};

/// What a task expects of a text encoder.
struct TextModelKind {
  /// Whether its answer is a score or several, and not a vector.
  [[nodiscard]] bool scores() const { return logits || pairs; }

  const char* noun;     ///< For messages.
  bool logits = false;  ///< It gives `logits`, and not hidden states.
  bool pairs = false;   ///< It takes a query with each text.
  bool raw = false;     ///< Its outputs, and any further inputs, are the caller's business.
};

/// The inputs and outputs of a text encoder.
struct TextGraph {
  /// Throws if the model does not take token ids and give what `expected` says.
  TextGraph(const Model& model, const TextModelKind& expected);

  /// The inputs for one batch, padded on the right.
  [[nodiscard]] Tensors feed(std::span<const EncodedText* const> texts, std::int32_t padding_id,
                             std::size_t least_length = 0) const;

  TextModelKind kind;
  std::vector<ValueInfo> inputs;        ///< Those with a number for each token.
  std::vector<ValueInfo> caches;        ///< A decoder's KV cache, which stays empty.
  std::optional<ValueInfo> task_input;  ///< Picks one of the model's adapters.
  std::int32_t task_id = 0;
  std::size_t fixed_rows = 0;    ///< 0 if dynamic.
  std::size_t fixed_length = 0;  ///< 0 if dynamic.
  std::string token_output;      ///< A vector for each token; empty if there is none.
  std::string pooled_output;     ///< A vector for each text; empty if there is none.
  /// Where `position_ids` start. If not at 0, padding is not counted and takes the position before.
  int first_position = 0;

 private:
  void choose_outputs(const Model& model);
};

}  // namespace ortune
