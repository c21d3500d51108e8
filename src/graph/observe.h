#pragma once

// Access to a graph's intermediate values.

#include <string>
#include <vector>

#include "graph/document.h"

namespace ortune {

/// A copy whose outputs are these values of the main graph, which must not be inputs.
Document exposing(Document document, const std::vector<std::string>& values);

/// The node where the NaN or Inf in an output starts, such as "`/norm/Sqrt` (Sqrt)". Empty if the
/// outputs are finite. A mask's -Inf that never reaches an output is not to blame.
std::string find_non_finite(const Document& document, const Tensors& inputs,
                            const Evaluator& evaluate);

}  // namespace ortune
