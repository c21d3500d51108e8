#pragma once

#include "tasks/task.h"

namespace ortune {

const TaskSpec& tensors_task();

GraphUse tensors_use(const Model& model, const ShapeRanges& ranges);

}  // namespace ortune
