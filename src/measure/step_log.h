#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <vector>

#include "ortune/context.h"

namespace ortune {

/// Gathers the timings of a context between start() and stop().
class StepLog {
 public:
  struct Totals {
    std::array<double, 3> seconds{};  ///< By Step.
    std::vector<double> inferences;   ///< Each call into the model, up to a limit.
  };

  /// The log must outlive the result.
  Context attach(const Context& context);
  void start() { on_ = true; }
  Totals stop();

 private:
  std::atomic<bool> on_ = false;
  std::mutex mutex_;
  Totals totals_;
};

}  // namespace ortune
