#pragma once

#include <string>

#include "engine/engine_options.h"
#include "ortune/runtime.h"

namespace ortune {

/// The accelerators and drivers that these providers run on; empty for the CPU provider alone.
std::string device_identity(const Context& context, const Providers& providers);

/// A hash of everything that compiled code depends on: the model, runtime, plugins, toolkits,
/// options, shapes, processor and device. Providers check few of these before reusing a cache.
std::string cache_key(const Context& context, const Runtime& runtime, const Model& model,
                      const EngineOptions& options);

}  // namespace ortune
