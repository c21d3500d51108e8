#pragma once

#include <string_view>

#include "base/json.h"

namespace ortune {

inline constexpr std::string_view kAskNvml = "ask_nvml";

/// Queries NVML and returns members of a hardware description, or an empty object if there is no
/// driver. A faulty driver can hang or crash its caller, so only the worker calls this.
Json ask_nvml();

}  // namespace ortune
