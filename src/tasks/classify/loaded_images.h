#pragma once

#include "tasks/classify/image_spec.h"
#include "tasks/task.h"

namespace ortune {

/// It prepares pictures on threads of their own, and stacks them into batches. `spec` is part of
/// `task`, and `top` is for calls that do not set it.
std::shared_ptr<LoadedTask> load_images(const Context& context, const Task& task,
                                        const ImageSpec& spec, int top,
                                        const SessionOptions& session);

}  // namespace ortune
