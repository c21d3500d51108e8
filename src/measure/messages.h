#pragma once

// How a Runner's arguments and results cross to the worker and back.

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "measure/runner.h"
#include "plan/option_tables.h"
#include "plan/ranges.h"
#include "plan/recipe.h"
#include "plan/settings_json.h"

namespace ortune {

/// The worker's operation for all of a Runner's work. The request's `operation` says which.
inline constexpr std::string_view kMeasure = "measure";

/// Does that operation in the worker. `instance` is what the worker has loaded, if anything.
Json serve_runner(const Context& context, const Json& request, std::unique_ptr<Instance>& instance);

// Options cross by their field tables, so a new field cannot be forgotten.
inline void to_json(Json& json, const OptionValues& values) { json = values.json(); }
inline void from_json(const Json& json, OptionValues& values) {
  values = OptionValues::from_json(json);
}
inline void to_json(Json& json, const SessionOptions& options) { json = OptionValues::of(options); }
inline void from_json(const Json& json, SessionOptions& options) {
  options = OptionValues::from_json(json).as<SessionOptions>();
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TaskRequest, name, options, defaults, inputs, ranges, only_times)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LoadOptions, session, modules, callers, trust_batching)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Candidate, runtime, library, providers, rewrites, settings)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Load, items, seconds, first, rate, detailed, most_rows)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Round, seconds, cpu_seconds, calls, items, latencies, end, steps,
                                   peak_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Footprint, p95_seconds, peak_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Calibrated, parameters, errors)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NodeRun, name, op, provider, seconds, types, shape_sized, gap,
                                   bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CallProfile, nodes, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FusionMiss, reason, values)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FusionReport, rewrite, module, pattern, matched, missed, applied)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Observation, call, assigned, log, fusion)

/// Throws Error (`invalid_input`) for an item that cannot leave its process, such as a stream.
Json items_message(std::span<const Item> items);
std::vector<Item> items_from(const Json& message);

Json to_message(const Workload& workload);
/// Opens the task again.
Workload workload_from(const Context& context, const Json& message);

Json to_message(const GraphRun& run);
GraphRun graph_run_from(const Json& message);

}  // namespace ortune
