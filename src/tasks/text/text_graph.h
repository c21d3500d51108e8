#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "media/tokenizer/wordpiece.h"
#include "ortune/model.h"
#include "ortune/tensor.h"

namespace ortune {

/// One text, or one pair of texts, as the model gets it.
struct TextRow {
  TokenIds ids;
  TokenIds types;  ///< Empty means all 0.
  bool truncated = false;
  std::size_t unpooled = 0;  ///< How many tokens at its start are left out of pooling.
};

/// The inputs and outputs of a text encoder.
struct TextGraph {
  /// Throws if the model does not take token ids and give vectors or, with `scores`, logits.
  explicit TextGraph(const Model& model, bool scores = false);

  /// The inputs for one batch, padded on the right.
  [[nodiscard]] Tensors feed(std::span<const TextRow* const> texts, std::int32_t padding_id,
                             std::size_t least_length = 0) const;

  std::vector<ValueInfo> inputs;
  std::size_t fixed_rows = 0;    ///< 0 if dynamic.
  std::size_t fixed_length = 0;  ///< 0 if dynamic.
  std::string token_output;      ///< A vector for each token; empty if there is none.
  std::string pooled_output;     ///< A vector for each text; empty if there is none.
  /// Where `position_ids` start. If not at 0, padding is not counted and takes the position before.
  int first_position = 0;
};

}  // namespace ortune
