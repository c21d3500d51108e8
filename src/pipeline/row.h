#pragma once

#include <cstddef>
#include <variant>
#include <vector>

#include "ortune/classifier.h"
#include "ortune/detector.h"
#include "ortune/export.h"
#include "ortune/reranker.h"
#include "ortune/sparse_embedder.h"
#include "ortune/tensor.h"
#include "ortune/transcriber.h"

namespace ortune {

using Embedding = std::vector<float>;

struct TokenVectors {
  Tensor vectors;  ///< float32 `[tokens, width]`.
};

/// What a task gives for one item. Fronts visit it, so the compiler finds each place that a new
/// kind of result needs.
using Result = std::variant<Embedding, Ranked, Predictions, Transcript, Tensors, TokenVectors,
                            SparseVector, Detections>;

/// The alternatives of Result, in the same order.
enum class ResultKind {
  embedding,
  score,
  classes,
  transcript,
  tensors,
  token_vectors,
  sparse_vector,
  detections
};

/// Whether users store such results, and compare later ones with them.
inline bool is_vector(ResultKind kind) {
  return kind == ResultKind::embedding || kind == ResultKind::token_vectors ||
         kind == ResultKind::sparse_vector;
}

/// One prepared item on its way through a pipeline. Each task derives its own, which holds the
/// graph's input for the item, the options of its call, and later the graph's output. Rows of
/// different calls can therefore share a batch.
class ORTUNE_API Row {
 public:
  Row() = default;
  Row(const Row&) = delete;
  Row& operator=(const Row&) = delete;
  virtual ~Row() = default;

  /// False while the row needs another turn in a batch, as long audio does.
  [[nodiscard]] virtual bool is_complete() const { return true; }
  /// What the user gets. Call it once, after the row has run. Throws if this item alone has failed,
  /// or if its output is not finite.
  [[nodiscard]] virtual Result finish() = 0;
  /// What the gate compares, instead of finish(). NaN and Inf are passed on.
  [[nodiscard]] virtual Tensors answer() = 0;

  std::size_t cost = 1;    ///< What it takes of a batch: for a text, its padded length.
  std::size_t tokens = 0;  ///< Of a text.
  bool truncated = false;  ///< The text was cut at the model's limit.
};

}  // namespace ortune
