#pragma once

#include "ortune/settings.h"

namespace ortune {

/// `settings` with `overrides` on top. A new number of threads keeps the threads a stream.
/// Throws Error (`invalid_argument`) for a value out of range.
Settings overridden(Settings settings, const Overrides& overrides);

/// Overrides that fix every one of `settings`.
Overrides pin(const Settings& settings);

}  // namespace ortune
