#pragma once

#include "tasks/list.h"

namespace ortune {

GraphUse tensors_use(const Model& model, const ShapeRanges& ranges);

}  // namespace ortune
