#pragma once

#include "graph/graph.h"

namespace ortune {

/// Makes one branch of a merged decoder its main graph: that for the steps, or that for the first
/// tokens. Any other graph stays as it is.
void take_branch(Graph& graph, bool of_steps);

}  // namespace ortune
