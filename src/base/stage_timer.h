#pragma once

#include <optional>

#include "base/clock.h"
#include "ortune/context.h"

namespace ortune {

/// Reports its own lifetime to the context's `timing` callback. Without one, it reads no clock.
class StageTimer {
 public:
  StageTimer(const Context& context, Step step) : sink_(context.options().timing), step_(step) {
    if (sink_) watch_.emplace();
  }
  StageTimer(const StageTimer&) = delete;
  StageTimer& operator=(const StageTimer&) = delete;
  ~StageTimer() {
    if (watch_) sink_(step_, watch_->seconds());
  }

 private:
  const std::function<void(Step, double)>& sink_;
  Step step_;
  std::optional<Stopwatch> watch_;
};

}  // namespace ortune
