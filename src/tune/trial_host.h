#pragma once

#include <memory>

#include "base/json.h"
#include "bench/workload.h"
#include "ortune/context.h"

namespace ortune {

/// The child's side of a trial; ChildTrials is the parent's.
class TrialHost {
 public:
  explicit TrialHost(const Context& context);

  [[nodiscard]] Json survey(const Json& request) const;
  Json start(const Json& request);
  Json time(const Json& request);

 private:
  Context context_;
  std::unique_ptr<Workload> workload_;
};

}  // namespace ortune
