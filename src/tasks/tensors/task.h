#pragma once

// What the task for tensors and Session share.

#include "tasks/list.h"
#include "tasks/loading.h"

namespace ortune {

GraphUse tensors_use(const Model& model, const ShapeRanges& ranges);

struct SessionAccess {
  static const Loaded& loaded(const Session& session);
};

}  // namespace ortune
