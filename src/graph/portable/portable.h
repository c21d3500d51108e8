#pragma once

// Rewrites for providers that compile the graph themselves, and so want standard operators.

#include <vector>

#include "base/json.h"
#include "graph/document.h"
#include "graph/shapes/facts.h"
#include "ortune/fusion.h"

namespace ortune {

/// Spells the graph in the standard operators that TensorRT's own fusion recognises.
std::vector<FusionReport> use_standard_ops(Document& document, const Json& parameters,
                                           const Evaluator& evaluate);

/// Spells the graph in operators that CoreML takes, so that it stays in one partition.
std::vector<FusionReport> use_coreml_ops(Document& document, const Json& parameters,
                                         const Evaluator& evaluate);

}  // namespace ortune
