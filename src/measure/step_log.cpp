#include "measure/step_log.h"

#include <utility>

namespace ortune {

Context StepLog::attach(const Context& context) {
  constexpr std::size_t kMostKept = 100'000;
  ContextOptions options = context.options();
  options.timing = [this](Step step, double seconds) {
    if (!on_) return;
    const std::scoped_lock lock(mutex_);
    totals_.seconds[static_cast<std::size_t>(step)] += seconds;
    if (step == Step::inference && totals_.inferences.size() < kMostKept) {
      totals_.inferences.push_back(seconds);
    }
  };
  return Context(options);
}

StepLog::Totals StepLog::stop() {
  on_ = false;
  const std::scoped_lock lock(mutex_);
  return std::exchange(totals_, {});
}

}  // namespace ortune
