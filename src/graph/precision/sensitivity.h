#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/precision/activations.h"
#include "graph/precision/integer_nodes.h"

namespace ortune {

using Observed = std::map<std::string, Activations>;

/// For each channel of each observed value, about how much noise there adds to the variance of the
/// model's outputs, in some unit. It is carried back through `nodes` as if all noise were
/// independent. Where a value leaves them, noise counts by its share of the value's own variance.
std::map<std::string, std::vector<double>> estimate_sensitivity(
    const Editor& editor, const std::vector<IntegerNode>& nodes, const Observed& observed);

/// The share of a channel that the node's activation lets through.
double passed_share(const IntegerNode& node, const Activations& result, std::size_t channel);

}  // namespace ortune
