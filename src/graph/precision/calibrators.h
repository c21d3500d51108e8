#pragma once

#include <string_view>

#include "graph/precision/calibration.h"

namespace ortune {

/// Throws for a rewrite that learns nothing from inputs.
Calibrator calibrator_of(std::string_view rewrite);

}  // namespace ortune
