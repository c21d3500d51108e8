#pragma once

#include <optional>
#include <vector>

#include "ortune/session.h"

namespace ortune {

/// Tests whether calls like these may be cut along their first axis. If so, returns about how many
/// seconds a row takes.
std::optional<double> probe_rows(const Session& session, const GraphInfo& graph,
                                 const std::vector<Tensors>& calls);

}  // namespace ortune
