#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "pipeline/row.h"
#include "pipeline/token_batches.h"

namespace ortune {

/// The batch and run stages of a loaded task. Both are called from several threads at once.
class ORTUNE_API Stages {
 public:
  Stages() = default;
  Stages(const Stages&) = delete;
  Stages& operator=(const Stages&) = delete;
  virtual ~Stages() = default;

  /// Groups one or more rows of these costs into batches. `others_busy` says that other calls keep
  /// the streams at work.
  virtual std::vector<Batch> batch(std::span<const std::size_t> costs, bool others_busy) = 0;
  /// Runs one batch, and stores the outputs in its rows. Rows that are not complete afterwards run
  /// again, together with rows that were still waiting.
  virtual void run_batch(std::span<Row* const> rows) = 0;
};

/// `count` rows in their order, `size` to a batch.
inline std::vector<Batch> batches_in_order(std::size_t count, std::size_t size) {
  std::vector<Batch> batches((count + size - 1) / size);
  for (std::size_t i = 0; i < count; ++i) batches[i / size].push_back(i);
  return batches;
}

}  // namespace ortune
