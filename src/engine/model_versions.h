#pragma once

#include <optional>
#include <string_view>

#include "ortune/doctor.h"
#include "ortune/model.h"

namespace ortune {

/// If the graph's IR version or an opset is too new for this release of ONNX Runtime, says so, and
/// names the first release that takes it.
std::optional<Finding> too_new(const GraphInfo& graph, std::string_view version);

}  // namespace ortune
