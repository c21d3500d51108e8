#pragma once

#include <set>
#include <string>

#include "graph/ops/operator.h"
#include "graph/passes/match.h"

// The steps of `fold`. Each returns whether it changed anything.

namespace ortune {

/// Computes the nodes whose inputs are all constant. `refused` remembers those that must stay.
bool compute_constants(Matcher& match, const Evaluator& evaluate, std::set<std::string>& refused);

/// Removes or simplifies a node, by what is known of its values.
bool simplify(Matcher& match, Node& node);

/// Eliminates common subexpressions. Equal small constants and equal shapes count as the same.
bool merge_repeats(Matcher& match);

/// Whether the same inputs always give the same tensors.
bool is_pure(const Node& node);

}  // namespace ortune
