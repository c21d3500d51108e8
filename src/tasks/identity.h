#pragma once

#include <string>

#include "tasks/task.h"

namespace ortune {

/// A hash of what Task::load() would go by: the model's files, the options, the plans and the lock
/// file. While it stays the same, loading again would change nothing. It loads no runtime.
ORTUNE_API std::string load_identity(const Context& context, const Task& task,
                                     const LoadOptions& options);

}  // namespace ortune
