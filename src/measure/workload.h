#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "ortune/embedder.h"
#include "ortune/reranker.h"
#include "ortune/session.h"
#include "ortune/tensor.h"

namespace ortune {

// What the gate calls the output of a text task.
inline constexpr const char* kEmbeddingOutput = "embedding";
inline constexpr const char* kScoreOutput = "score";

/// A run of a workload's units (texts or calls), which goes round to the start as often as needed.
struct Slice {
  std::size_t first = 0;
  std::size_t count = 0;
};

/// A loaded model with inputs, driven through the same classes that users call.
class Workload {
 public:
  Workload() = default;
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;
  virtual ~Workload() = default;

  /// Does the work and drops the results. Returns how many items (texts, rows or calls) it was.
  virtual std::size_t run(Slice slice) = 0;
  /// The outputs of some units, computed the way run() computes them.
  virtual std::vector<Tensors> answer(const std::vector<std::size_t>& units) = 0;
  [[nodiscard]] virtual const Configuration& configuration() const = 0;
};

/// Hands the embedder `call_size` texts at a time; with 0, as many as there are.
std::unique_ptr<Workload> text_workload(const Embedder& embedder, std::vector<std::string> texts,
                                        std::size_t call_size);

/// The same for documents and one query. An answer is the logit and a 1, so that its relative
/// error stays small where the logit is near 0.
std::unique_ptr<Workload> rerank_workload(const Reranker& reranker, std::string query,
                                          std::vector<std::string> texts, std::size_t call_size);

/// Makes the calls one after the other or, if the session has streams but does not cut calls, from
/// that many threads. With `count_rows`, an item is a row instead of a call.
std::unique_ptr<Workload> tensor_workload(const Session& session, const Model& model,
                                          std::vector<Tensors> calls, bool count_rows);

}  // namespace ortune
