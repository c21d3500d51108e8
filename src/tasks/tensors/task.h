#pragma once

#include "engine/configure.h"
#include "pipeline/generate.h"
#include "plan/ranges.h"
#include "tasks/names.h"

namespace ortune {

/// Nothing is known about the model's rows, so each call runs whole, on all of the threads.
inline Settings tensor_defaults(int threads, Goal /*goal*/) { return {.threads = threads}; }

inline GraphUse tensors_task(const Model& model, const ShapeRanges& ranges) {
  return {{.name = kTensorsTask}, tensor_defaults, [=] {
            return generate_inputs(model.info(), Ranges::resolve(model.info(), ranges), 1);
          }};
}

}  // namespace ortune
