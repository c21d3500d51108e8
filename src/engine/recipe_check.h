#pragma once

// A recipe that is right on one machine can be wrong on another, so it carries a check of its own.

#include <string>

#include "engine/engine_options.h"
#include "ortune/runtime.h"

namespace ortune {

/// Recipe::samples for these generated inputs: they, and some of what the model gives for them with
/// and without the rewrites.
std::string make_samples(const Context& context, const Runtime& runtime, const Model& model,
                         const Recipe& recipe, const EngineOptions& options, const Tensors& inputs);

/// Why the recipe is not to be used here; empty if it is as near to the model as it was where it
/// was tuned. The verdict is kept in the store.
std::string recheck(const Context& context, const Runtime& runtime, const Model& model,
                    const Recipe& recipe, const EngineOptions& options);

}  // namespace ortune
