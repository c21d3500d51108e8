#pragma once

#include <functional>
#include <string>

#include "ortune/context.h"

namespace ortune {

/// Why something failed a check; empty if it passed. `check` is called only if the store has no
/// verdict under `key`, and nothing is kept if it throws.
std::string kept_verdict(const Context& context, const std::string& key,
                         const std::function<std::string()>& check);

}  // namespace ortune
