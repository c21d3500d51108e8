#pragma once

#include "runtimes/installed.h"

namespace ortune {

/// Finds the main library of a staged build, checks that it is what its names say, and fills in
/// the version and providers where the catalogue does not vouch for them. Throws if it is unfit.
void identify(Installed& staged);

}  // namespace ortune
