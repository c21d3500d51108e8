#pragma once

// From a profile to a Placement.

#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "engine/profile.h"
#include "ortune/explain.h"
#include "providers/choice.h"

namespace ortune {

struct Observation {
  CallProfile call;
  std::map<std::string, std::size_t> assigned;  ///< As Engine::assigned_nodes() gives it.
  std::string log;                              ///< ONNX Runtime's, and what CoreML printed.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NodeRun, name, op, provider, seconds, types, shape_sized, gap)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CallProfile, nodes, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Observation, call, assigned, log)

/// `open_dimensions` are those of the model's inputs that are not fixed.
Placement make_placement(const Observation& seen, const Providers& providers,
                         const std::vector<std::string>& open_dimensions);

}  // namespace ortune
