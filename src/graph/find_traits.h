#pragma once

#include <onnx/onnx_pb.h>

#include "graph/traits.h"

namespace ortune {

/// A skeleton is enough.
GraphTraits find_traits(const onnx::GraphProto& graph);

}  // namespace ortune
