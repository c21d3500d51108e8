#pragma once

#include <string>

#include "ortune/runtime.h"
#include "ortune/session_options.h"
#include "session/engine.h"
#include "session/plan_store.h"

namespace ortune {

/// A task's settings when there is no plan.
using DefaultSettings = Settings (*)(int threads, Goal goal);

/// The runtime that `options` name, or else the one that their providers need.
Runtime open_runtime(const Context& context, const std::string& runtime,
                     std::span<const std::string> providers);

EngineOptions engine_options(const Configuration& configuration);

/// Decides how a model will run: overrides first, then a plan, then the task's defaults.
Configuration configure(const Context& context, const Runtime& runtime, const Model& model,
                        const TaskKey& task, DefaultSettings defaults,
                        const SessionOptions& options);

/// A hash of what decides the numbers. Threads and batch sizes only move their last digits.
std::string fingerprint_of(const Model& model, const TaskKey& task,
                           const Configuration& configuration);

}  // namespace ortune
