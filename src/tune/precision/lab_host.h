#pragma once

// The child's side of the work on a recipe; ChildLab is the parent's. Each request has a `job`,
// whose target has the rewrites.

#include <string_view>

#include "base/json.h"
#include "ortune/context.h"

namespace ortune {

inline constexpr std::string_view kCalibrate = "calibrate";
inline constexpr std::string_view kMeasureLayers = "measure_layers";
inline constexpr std::string_view kTraceNonFinite = "trace_non_finite";
inline constexpr std::string_view kMakeSamples = "make_samples";

/// Gives `parameters` and `errors` for the last rewrite.
Json calibrate_rewrite(const Context& context, const Json& request);
/// Gives the squared error that each layer of the last rewrite adds to the outputs by itself, from
/// as many inputs as `seconds` allow. Empty if that is not even one.
Json measure_layers(const Context& context, const Json& request);
/// Gives the node where NaN or Inf starts on the first input that has any; empty if none has.
Json trace_non_finite(const Context& context, const Json& request);
/// Gives Recipe::samples for the job's `inputs`.
Json sample_recipe(const Context& context, const Json& request);

}  // namespace ortune
