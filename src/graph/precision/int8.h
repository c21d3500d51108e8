#pragma once

// INT8 products with a scale for each token, so that no input's answer depends on its batch.

#include <string>
#include <vector>

#include "graph/document.h"
#include "graph/precision/calibration.h"

namespace ortune {

/// With no `layers`, it takes every layer as it is, in a way that no processor saturates on.
void int8(Document& document, const Json& parameters, const Evaluator& evaluate);

Calibration calibrate_int8(const Document& document, const Observe& observe,
                           const CalibrationOptions& options);

inline constexpr const char* kSwitches = "ortune_switches";

/// Gives each layer both precisions, and the graph a Boolean input `kSwitches` that picks INT8.
/// Returns the layers in the order of that input.
std::vector<std::string> add_int8_switches(Document& document, const Json& parameters);

}  // namespace ortune
