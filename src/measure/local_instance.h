#pragma once

#include <memory>

#include "measure/runner.h"

namespace ortune {

/// Loads the workload's task in this process. The instance ignores timeouts.
std::unique_ptr<Instance> load_here(const Context& context, Workload workload,
                                    const LoadOptions& options);

/// Logs everything as `debug`, for work whose notices the user has had already.
Context quieter(const Context& context);

}  // namespace ortune
