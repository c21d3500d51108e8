#pragma once

#include <vector>

#include "ortune/runtime_store.h"
#include "providers/choice.h"

namespace ortune {

/// Repairs damaged official builds, and installs the runtime that suits the hardware, with any
/// missing NVIDIA libraries. Returns what changed.
std::vector<Installation> fix_store(const Context& context, const Hardware& hardware,
                                    const Providers& providers);

}  // namespace ortune
