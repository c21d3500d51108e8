#pragma once

#include "base/json.h"
#include "graph/document.h"

namespace ortune {

/// Turns the products of a dynamically quantised graph back into float32 ones, on the same rounded
/// weights. That removes the scale that each takes over its whole batch.
void dequantize(Document& document, const Json& parameters, const Evaluator& evaluate);

}  // namespace ortune
