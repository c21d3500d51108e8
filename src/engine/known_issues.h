#pragma once

#include <string_view>
#include <vector>

#include "engine/engine_options.h"
#include "ortune/doctor.h"
#include "ortune/machine.h"
#include "ortune/model.h"
#include "ortune/runtime.h"

namespace ortune {

/// A model, and what it is about to run on.
struct Situation {
  const Model& model;
  const ProviderChoice& provider;
  std::string_view version;  ///< The version of ONNX Runtime.
  const Machine& machine;
};

/// The known ONNX Runtime bugs and pitfalls that apply to this situation.
std::vector<Finding> known_issues(const Situation& situation);

/// Logs each provider's known issues: as information if ortune works around them, and otherwise as
/// warnings. A model that is too new for the runtime is left for the load to report.
void warn_of_known_issues(const Context& context, const Model& model, const Providers& providers,
                          std::string_view version, const Machine& machine);

/// Adds to `options` a workaround for every known issue that would change results. Returns the
/// model to load, which is rewritten if options are not enough.
Model work_around_known_issues(const Context& context, const Runtime& runtime, const Model& model,
                               EngineOptions& options);

}  // namespace ortune
