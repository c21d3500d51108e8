#pragma once

// From a profile to a Placement.

#include <string>
#include <vector>

#include "measure/runner.h"
#include "ortune/explain.h"
#include "providers/choice.h"

namespace ortune {

/// `open_dimensions` are those of the model's inputs that are not fixed.
Placement make_placement(const Observation& seen, const Providers& providers,
                         const std::vector<std::string>& open_dimensions);

}  // namespace ortune
