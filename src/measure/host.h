#pragma once

#include <memory>

#include "measure/messages.h"

namespace ortune {

/// The worker's side of child_runner(). `instance` is what the worker has loaded, if anything.
Json serve_runner(const Context& context, const Json& request, std::unique_ptr<Instance>& instance);

}  // namespace ortune
