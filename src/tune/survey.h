#pragma once

#include <cstddef>

#include "ortune/context.h"
#include "ortune/session_options.h"
#include "tune/job.h"

namespace ortune {

/// Runs the model as given, to get the gate's reference and to size the work. `seconds` is about
/// how long a call, and all of the checked units together, may take. `latency_rows` is the size of
/// a call for the latency goal.
Survey run_survey(const Context& context, Job job, const SessionOptions& options, double seconds,
                  std::size_t latency_rows);

}  // namespace ortune
