#pragma once

#include <vector>

#include "ortune/runtime_store.h"
#include "providers/choice.h"

namespace ortune {

/// Repairs the official builds that are damaged, and installs the runtime that suits the hardware
/// with those of NVIDIA's libraries that the machine lacks. Returns what changed.
std::vector<Installation> fix_store(const Context& context, const Hardware& hardware,
                                    const Providers& providers);

}  // namespace ortune
