#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/profile.h"
#include "ortune/doctor.h"
#include "providers/choice.h"

namespace ortune {

/// Why none of the providers took a node, from ONNX Runtime's log and what is known of them.
Finding why_on_cpu(const NodeRun& node, const Providers& providers,
                   const std::vector<std::string>& open_dimensions, std::string_view log);

}  // namespace ortune
