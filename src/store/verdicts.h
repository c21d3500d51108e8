#pragma once

#include <functional>
#include <string>

#include "ortune/context.h"

namespace ortune {

/// Runs `check`, or returns its saved result for `key`. The result is the reason for a failure, or
/// empty for a pass. Nothing is saved if `check` throws.
std::string kept_verdict(const Context& context, const std::string& key,
                         const std::function<std::string()>& check);

}  // namespace ortune
