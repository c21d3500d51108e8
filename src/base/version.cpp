#include "ortune/version.h"

namespace ortune {

std::string_view version() noexcept { return ORTUNE_VERSION; }

}  // namespace ortune
