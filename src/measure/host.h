#pragma once

#include <memory>
#include <string_view>

#include "base/json.h"
#include "measure/runner.h"

namespace ortune {

inline constexpr std::string_view kMeasure = "measure";

/// The worker's side of child_runner(). `instance` is what the worker has loaded, if anything.
Json serve_runner(const Context& context, const Json& request, std::unique_ptr<Instance>& instance);

}  // namespace ortune
