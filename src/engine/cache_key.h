#pragma once

#include <string>

#include "engine/engine_options.h"
#include "ortune/runtime.h"

namespace ortune {

/// The accelerators and drivers that these providers run on; empty for the CPU provider alone.
std::string device_identity(const Context& context, const Providers& providers);

/// A hash of all that compiled code depends on: the model's content, the runtime, plugins and
/// toolkits, the options, the shapes, the processor and the device. Providers check little of that.
std::string cache_key(const Context& context, const Runtime& runtime, const Model& model,
                      const EngineOptions& options);

}  // namespace ortune
