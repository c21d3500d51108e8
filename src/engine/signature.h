#pragma once

// Checks a call against the graph's declared inputs and outputs, for clearer errors than ORT's.

#include <string_view>

#include "ortune/graph_info.h"
#include "ortune/tensor.h"

namespace ortune {

void check_inputs(const GraphInfo& graph, const Tensors& inputs);

/// Whether each input is required, all values are tensors of numbers, and no output is an input.
bool has_only_numeric_tensors(const GraphInfo& graph);

/// The output with this name. Throws if there is none.
const ValueInfo& require_output(const GraphInfo& graph, std::string_view name);

/// The tensors that make up a sequence or map, in order; empty if `inputs` has none of them.
std::vector<const NamedTensor*> parts_of(const ValueInfo& value, const Tensors& inputs);

/// For example `x [1, 3], mask [1]`.
std::string describe(const Tensors& inputs);

}  // namespace ortune
