#pragma once

#include <chrono>
#include <cstddef>

#include "ortune/batcher.h"

namespace ortune {

/// Decides when an idle stream starts a batch. The caller supplies the time.
///
/// With no `max_wait`, the wait adapts to the load. Callers tend to send their next request as soon
/// as they are answered, so a stream that always started at once would only ever run small batches.
/// After each batch, a stream therefore waits until its share of the callers is back, for at most a
/// fraction of a batch's time.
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
  /// When to start even a smaller batch, given that the oldest request arrived at `oldest`.
  [[nodiscard]] Time due(Time oldest) const;
  [[nodiscard]] bool is_idle() const { return running_ == 0; }

  void started(Load batch) { running_ += batch.requests; }
  void ended(Load batch, double seconds, Load waiting, Time now);

 private:
  BatcherOptions options_;
  std::size_t running_ = 0;     ///< Requests.
  std::size_t fair_share_ = 0;  ///< The requests for each stream, when the last batch ended.
  Time wait_until_;
};

}  // namespace ortune
