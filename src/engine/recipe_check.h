#pragma once

// A recipe can be accurate on one machine and not on another, so it carries samples to recheck.

#include <string>

#include "engine/engine_options.h"
#include "ortune/runtime.h"

namespace ortune {

/// Builds Recipe::samples: the generated `inputs`, and a subset of the model's outputs with and
/// without the rewrites.
std::string make_samples(const Context& context, const Runtime& runtime, const Model& model,
                         const Recipe& recipe, const EngineOptions& options, const Tensors& inputs);

/// Returns why the recipe must not be used here, or an empty string if it is as accurate as on the
/// machine that tuned it. The result is saved in the store.
std::string recheck(const Context& context, const Runtime& runtime, const Model& model,
                    const Recipe& recipe, const EngineOptions& options);

}  // namespace ortune
