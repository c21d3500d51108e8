#pragma once

#include <onnx/onnx_pb.h>

#include "ortune/graph_info.h"

namespace ortune {

ValueInfo read_value(const onnx::ValueInfoProto& proto);

}  // namespace ortune
