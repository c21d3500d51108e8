#pragma once

#include "base/json.h"
#include "ortune/context.h"

namespace ortune {

/// The child's side of choose_provider(). Returns why the provider is not to be used on this
/// model, or an empty string. Throws if it cannot start, or if the CPU cannot run the inputs.
Json check_first_use(const Context& loud, const Json& request);

}  // namespace ortune
