#pragma once

#include "base/json.h"
#include "graph/document.h"

namespace ortune {

/// Stores the weights of linear layers in 8 bits, with a scale for each block of a column, for
/// MatMulNBits. It needs no calibration, and helps where a call has one token and is memory-bound.
void weight_only(Document& document, const Json& parameters, const Evaluator& evaluate);

}  // namespace ortune
