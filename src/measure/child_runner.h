#pragma once

#include <memory>

#include "measure/runner.h"

namespace ortune {

/// Gives each instance, and each piece of work on a graph, an ortune-worker of its own. A crash or
/// a hang then costs only that candidate, and no candidate inherits another's memory or threads.
std::unique_ptr<Runner> child_runner(const Context& context);

}  // namespace ortune
