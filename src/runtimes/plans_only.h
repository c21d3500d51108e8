#pragma once

// A build that `tune --install` fetched serves plans, and those who name it or its provider. It
// changes nothing for other commands until install_runtime() is called for it.

#include <string_view>

#include "ortune/runtime_store.h"

namespace ortune {

bool is_for_plans_only(const Context& context, const RuntimeBuild& build);
void set_for_plans_only(const Context& context, const RuntimeBuild& build, bool only);

/// As install_runtime(), but a build that is for plans only stays so.
InstallReport ensure_runtime(const Context& context, std::string_view spec,
                             const InstallOptions& options = {});

}  // namespace ortune
