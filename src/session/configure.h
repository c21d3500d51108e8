#pragma once

#include <functional>
#include <string>

#include "ortune/runtime.h"
#include "ortune/session_options.h"
#include "providers/choice.h"
#include "session/plan_store.h"

namespace ortune {

/// A task's settings on the CPU when there is no plan.
using DefaultSettings = Settings (*)(int threads, Goal goal);

/// Those settings, made to suit other providers.
Settings defaults_on(const Providers& providers, DefaultSettings defaults, int threads, Goal goal);

struct Task {
  TaskKey key;
  DefaultSettings defaults;
  std::function<Tensors()> sample;  ///< Inputs on which to check a provider.
  std::string kernel_parameters;    ///< What it promises `fuse` and `kernels`.
};

struct Configured {
  Runtime runtime;
  Configuration configuration;
};

/// Decides how a model will run: what `options` fix first, then a plan, then the defaults.
Configured configure(const Context& context, const Model& model, const Task& task,
                     const SessionOptions& options);

/// The runtime that is named, or else the one that these providers need.
Runtime open_runtime(const Context& context, const std::string& runtime,
                     const Providers& providers);

/// A hash of what decides the numbers. Threads and batch sizes only move their last digits.
std::string fingerprint_of(const Model& model, const TaskKey& task,
                           const Configuration& configuration);

}  // namespace ortune
