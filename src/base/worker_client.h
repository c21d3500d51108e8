#pragma once

#include <limits>
#include <string>
#include <string_view>

#include "base/json.h"
#include "base/platform/process.h"
#include "ortune/context.h"

namespace ortune {

/// One running ortune-worker. Destroying it kills the worker and whatever the worker started.
class WorkerClient {
 public:
  explicit WorkerClient(Context context);

  /// Runs an operation and returns its result, forwarding logs and progress to the context. Errors
  /// from the worker are rethrown. After `crashed`, `timeout` or `cancelled`, do not use it again.
  Json call(std::string_view operation, Json arguments,
            double timeout_seconds = std::numeric_limits<double>::infinity());

 private:
  void relay(const Json& message) const;

  Context context_;
  platform::Process process_;
  std::string received_;
};

}  // namespace ortune
