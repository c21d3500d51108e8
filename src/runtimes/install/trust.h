#pragma once

// Trust on first use: without a known hash, the first download's is recorded for later ones.

#include <string>

#include "runtimes/resolve.h"

namespace ortune {

/// Records `actual` as the hash of `staged`. Throws Error (`integrity`) if another was expected.
void check_hash(const Context& context, const InstallRequest& request, const std::string& actual,
                Installed& staged);

/// Throws Error (`integrity`) if the same origin gave another hash before.
void check_first_use(const Context& context, const InstallRequest& request,
                     const Installed& staged);

void record_first_use(const Context& context, const RuntimeBuild& build);

}  // namespace ortune
