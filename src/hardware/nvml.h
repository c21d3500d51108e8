#pragma once

#include <string_view>

#include "base/json.h"

namespace ortune {

inline constexpr std::string_view kAskNvml = "ask_nvml";

/// What NVIDIA's driver says, as members of a hardware description; an empty object if it is not
/// installed. A driver in trouble can hang or crash its caller, so only the worker calls this.
Json ask_nvml();

}  // namespace ortune
