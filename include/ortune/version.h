#pragma once

#include <string_view>

#include "ortune/export.h"

namespace ortune {

/// The version of the loaded library, as `MAJOR.MINOR.PATCH`.
ORTUNE_API std::string_view version() noexcept;

}  // namespace ortune
