#pragma once

// Cuts a graph into parts that can run at different times.

#include <set>
#include <string>
#include <vector>

#include "graph/document.h"

namespace ortune {

/// The values that are computed from the `side` inputs alone, and that `output` needs where they
/// meet the other inputs.
std::set<std::string> border_of(const Document& document, const std::set<std::string>& side,
                                const std::string& output);

/// The nodes that compute `outputs`. They start at `starts` where they come to one, and else at
/// those of the graph's inputs that they need.
Document graph_part(Document document, const std::vector<ValueInfo>& starts,
                    const std::vector<std::string>& outputs);

}  // namespace ortune
