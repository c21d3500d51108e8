#include "pipeline/pacing.h"

#include <algorithm>

namespace ortune {

bool Pacing::is_enough(Load waiting) const {
  return waiting.rows >= std::min(options_.max_batch, options_.max_queue) ||
         (options_.max_wait.count() == 0 && waiting.requests >= fair_share_);
}

Pacing::Time Pacing::due(Time oldest) const {
  return options_.max_wait.count() > 0 ? oldest + options_.max_wait : wait_until_;
}

void Pacing::ended(Load batch, double seconds, Load waiting, Time now) {
  constexpr double kShareOfBatch = 0.25;
  constexpr double kLongestSeconds = 0.005;
  fair_share_ = (running_ + waiting.requests) / options_.streams;
  running_ -= batch.requests;
  const std::size_t rows_each = batch.rows / std::max<std::size_t>(batch.requests, 1);
  const std::size_t next_rows = std::min(fair_share_ * rows_each, options_.max_batch);
  const double pause =
      kShareOfBatch * seconds * static_cast<double>(next_rows) / static_cast<double>(batch.rows);
  wait_until_ = now + std::chrono::duration_cast<Time::duration>(
                          std::chrono::duration<double>(std::min(pause, kLongestSeconds)));
}

}  // namespace ortune
