#pragma once

#include <span>

#include "ortune/explain.h"
#include "tasks/task.h"

namespace ortune {

/// Profiles one call of `module`, a graph of the task, on the first few of `items`.
Placement explain_items(const Context& context, const Task& task, const Model& module,
                        std::span<const Item> items, const SessionOptions& session);

}  // namespace ortune
