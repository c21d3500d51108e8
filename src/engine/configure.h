#pragma once

#include <string>

#include "engine/plan_store.h"
#include "ortune/runtime.h"
#include "ortune/session_options.h"
#include "providers/choice.h"

namespace ortune {

/// A task's default settings, adapted to the given providers and to the memory of their GPU, which
/// is one of `gpus`.
Settings defaults_on(const Providers& providers, DefaultSettings defaults, int threads, Goal goal,
                     std::span<const Gpu> gpus = {});

struct Configured {
  Runtime runtime;
  Configuration configuration;
};

/// Decides how a model will run. Explicit `options` override a plan, which overrides the defaults.
Configured configure(const Context& context, const Model& model, const GraphUse& task,
                     const SessionOptions& options);

/// Opens the named runtime or, if the name is empty, the one that these providers need.
Runtime open_runtime(const Context& context, const std::string& runtime,
                     const Providers& providers);

/// A hash of everything that determines the results. Threads and batch sizes are left out, because
/// they only affect rounding.
std::string fingerprint_of(const Model& model, const TaskKey& task,
                           const Configuration& configuration);

}  // namespace ortune
