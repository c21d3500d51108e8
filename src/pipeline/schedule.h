#pragma once

#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>
#include <vector>

#include "pipeline/stages.h"

namespace ortune {

/// Hands some prepared rows to streams batch by batch, and tracks which are complete.
class Schedule {
 public:
  /// A null row counts as complete.
  Schedule(Stages& stages, std::vector<Row*> rows, bool others_busy);

  [[nodiscard]] std::size_t batches() const { return sizes_.size(); }
  /// Runs the next batch until its rows are complete. Call it batches() times, from any threads.
  /// `after_turn` is told how many rows each call of Stages::run_batch() has completed.
  void run_next(const Context& context, const std::function<void(std::size_t)>& after_turn);
  [[nodiscard]] bool is_complete(std::size_t row);
  /// Waits for a row that other threads run. Rethrows the error of any batch.
  void wait(std::size_t row);
  /// Makes run_next() return after the turn in progress.
  void abandon();

 private:
  /// Adds waiting rows to `batch`, up to `size` in all. The mutex must be held.
  void fill(Batch& batch, std::size_t size);

  Stages& stages_;
  std::vector<Row*> rows_;
  std::vector<std::size_t> order_;  ///< The rows of all batches, end to end.
  std::vector<std::size_t> sizes_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<bool> complete_;
  std::size_t next_batch_ = 0;
  std::size_t next_row_ = 0;
  std::size_t awaited_ = 0;
  bool abandoned_ = false;
  std::exception_ptr error_;
};

}  // namespace ortune
