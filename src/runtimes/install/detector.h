#pragma once

#include "ortune/context.h"

namespace ortune {

/// The worker's side of default_detector(). The folder appears in the store whole.
void install_detector(const Context& context);

}  // namespace ortune
