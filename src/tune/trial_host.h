#pragma once

#include <memory>

#include "base/json.h"
#include "bench/workload.h"
#include "ortune/context.h"

namespace ortune {

/// The child's side of a trial; ChildTrials is the parent's.
class TrialHost {
 public:
  static Json survey(const Context& context, const Json& request);
  Json start(const Context& context, const Json& request);
  Json time(const Json& request);

 private:
  std::unique_ptr<Workload> workload_;
};

}  // namespace ortune
