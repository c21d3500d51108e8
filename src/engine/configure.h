#pragma once

#include <functional>
#include <string>

#include "engine/plan_store.h"
#include "ortune/runtime.h"
#include "ortune/session_options.h"
#include "providers/choice.h"

namespace ortune {

/// A task's default settings, made to suit other providers.
Settings defaults_on(const Providers& providers, DefaultSettings defaults, int threads, Goal goal);

struct Configured {
  Runtime runtime;
  Configuration configuration;
};

/// Decides how a model will run: what `options` fix first, then a plan, then the defaults.
Configured configure(const Context& context, const Model& model, const GraphUse& task,
                     const SessionOptions& options);

/// The runtime that is named, or else the one that these providers need.
Runtime open_runtime(const Context& context, const std::string& runtime,
                     const Providers& providers);

/// A hash of what decides the numbers. Threads and batch sizes only move their last digits.
std::string fingerprint_of(const Model& model, const TaskKey& task,
                           const Configuration& configuration);

}  // namespace ortune
