#pragma once

#include <memory>

#include "base/json.h"
#include "measure/step_log.h"
#include "measure/workload.h"
#include "ortune/context.h"

namespace ortune {

/// The child's side of a trial; ChildTrials is the parent's.
class TrialHost {
 public:
  static Json survey(const Context& context, const Json& request);
  Json start(const Context& context, const Json& request);
  Json time(const Json& request);
  /// The p95 of a batch, and the peak memory, under full load.
  Json load(const Json& request);

 private:
  StepLog steps_;
  std::unique_ptr<Workload> workload_;
};

}  // namespace ortune
