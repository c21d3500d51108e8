#pragma once

#include "runtimes/installed.h"

namespace ortune {

/// Finds a staged build's main library, and throws unless it fits the flavour and platform. For a
/// build outside the catalogue, also fills in the version and providers.
void identify(Installed& staged);

}  // namespace ortune
