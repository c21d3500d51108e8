#pragma once

#include <chrono>
#include <cstddef>

#include "ortune/batcher.h"

namespace ortune {

/// Decides when an idle stream starts on the requests that wait. It reads no clock.
///
/// With no `max_wait`, it goes by the load. Callers who have been answered tend to ask again at
/// once, and a stream that took the first of them alone would stay on small batches. So after each
/// batch it gives its share of the callers a fraction of a batch's time to come back.
class Pacing {
 public:
  using Time = std::chrono::steady_clock::time_point;
  struct Load {
    std::size_t requests = 0;
    std::size_t rows = 0;
  };

  explicit Pacing(const BatcherOptions& options) : options_(options) {}

  /// Whether to start at once.
  [[nodiscard]] bool is_enough(Load waiting) const;
  /// When to start with less, if the first request came at `oldest`.
  [[nodiscard]] Time due(Time oldest) const;
  [[nodiscard]] bool is_idle() const { return running_ == 0; }

  void started(Load batch) { running_ += batch.requests; }
  void ended(Load batch, double seconds, Load waiting, Time now);

 private:
  BatcherOptions options_;
  std::size_t running_ = 0;     ///< Requests.
  std::size_t fair_share_ = 0;  ///< A stream's part of the requests when a batch last ended.
  Time regrouped_by_;
};

}  // namespace ortune
