#pragma once

// Where no hash is known, the first download's is recorded, and later ones must match it.

#include <string>

#include "runtimes/resolve.h"

namespace ortune {

/// Compares `actual` with the hash that `staged` is to have, if it has one, and then sets that.
/// Throws Error (`integrity`).
void check_hash(const Context& context, const InstallRequest& request, const std::string& actual,
                Installed& staged);

/// Throws Error (`integrity`) if the same origin gave another hash before.
void check_first_use(const Context& context, const InstallRequest& request,
                     const Installed& staged);

void record_first_use(const Context& context, const RuntimeBuild& build);

}  // namespace ortune
