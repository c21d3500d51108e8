#pragma once

// The workflows for fronts, which have a task's options by name. `work` takes the place of the
// task, its options and the inputs in the options struct.

#include <vector>

#include "ortune/bench.h"
#include "ortune/tune.h"
#include "tasks/list.h"

namespace ortune {

ORTUNE_API TuneReport tune(const Context& context, const Model& model, const Work& work,
                           const TuneOptions& options);

ORTUNE_API Placement explain(const Context& context, const Model& model, const Work& work,
                             const SessionOptions& session);

ORTUNE_API BenchReport bench(const Context& context, const std::vector<BenchEntry>& entries,
                             const Work& work, const BenchOptions& options);

}  // namespace ortune
