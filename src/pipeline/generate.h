#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "ortune/graph_info.h"
#include "ortune/tensor.h"
#include "plan/ranges.h"

namespace ortune {

/// Inputs that a graph is likely to accept, the same each time. A dynamic dimension takes its size
/// from `shapes` where that says, is `rows` for a batch axis, and is otherwise a guess.
Tensors generate_inputs(const GraphInfo& graph, const std::map<std::string, Shape>& shapes,
                        std::int64_t rows);

/// The same, at the usual sizes of `ranges`.
Tensors generate_inputs(const GraphInfo& graph, const Ranges& ranges, std::int64_t rows);

}  // namespace ortune
