#pragma once

#include <string_view>

#include "base/json.h"
#include "ortune/context.h"

namespace ortune {

inline constexpr std::string_view kExplain = "explain";

/// The child's side of explain(). Returns an Observation of a typical call.
Json run_explain(const Context& context, const Json& request);

}  // namespace ortune
