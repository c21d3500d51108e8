#pragma once

#include "graph/document.h"
#include "graph/precision/calibration.h"

namespace ortune {

/// Computes in float16 wherever an operator has such a form and its weights fit. The inputs and
/// outputs of the graph and of its subgraphs keep their types.
///
/// With `layers`, only the nodes of the main graph whose first output is among them are converted.
void fp16(Document& document, const Json& parameters);

/// Lists the nodes whose values stay well within float16's range on the calibration inputs.
Calibration calibrate_fp16(const Document& document, const Observe& observe,
                           const CalibrationOptions& options);

}  // namespace ortune
