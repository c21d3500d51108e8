#pragma once

#include "base/json.h"
#include "graph/document.h"

namespace ortune {

/// Stores the weights of linear layers in 8 bits, with a scale for each block of a column, for
/// MatMulNBits. It needs no calibration, and pays where a call is one token and waits for memory.
void weight_only(Document& document, const Json& parameters, const Evaluator& evaluate);

}  // namespace ortune
