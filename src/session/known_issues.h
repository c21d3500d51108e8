#pragma once

#include <string_view>
#include <vector>

#include "ortune/doctor.h"
#include "ortune/model.h"
#include "ortune/plan.h"
#include "providers/choice.h"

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

/// Logs those of each provider as warnings, except what loading the model is sure to say.
void warn_of_known_issues(const Context& context, const Model& model, const Providers& providers,
                          std::string_view version, const Machine& machine);

}  // namespace ortune
