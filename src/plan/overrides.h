#pragma once

#include "ortune/settings.h"

namespace ortune {

/// Applies `overrides`. If they change only the thread count, streams scale in proportion.
/// Throws Error (`invalid_argument`) for a value out of range.
Settings overridden(Settings settings, const Overrides& overrides);

/// Overrides that fix every one of `settings`.
Overrides pin(const Settings& settings);

}  // namespace ortune
