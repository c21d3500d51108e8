#pragma once

#include <string_view>
#include <vector>

#include "engine/engine_options.h"
#include "ortune/doctor.h"
#include "ortune/model.h"
#include "ortune/plan.h"
#include "ortune/runtime.h"

namespace ortune {

/// A model, and what it is about to run on.
struct Situation {
  const Model& model;
  const ProviderChoice& provider;
  std::string_view version;  ///< Of ONNX Runtime.
  const Machine& machine;
};

/// The known faults and traps that apply, and no others.
std::vector<Finding> known_issues(const Situation& situation);

/// Logs those of each provider, except what loading the model is sure to say: as warnings, unless
/// they are cured.
void warn_of_known_issues(const Context& context, const Model& model, const Providers& providers,
                          std::string_view version, const Machine& machine);

struct Cured {
  Model model;
  EngineOptions options;
};

/// What to load in their place, so that no known issue changes the answers.
Cured cure_known_issues(const Context& context, const Runtime& runtime, const Model& model,
                        EngineOptions options, const Machine& machine);

}  // namespace ortune
