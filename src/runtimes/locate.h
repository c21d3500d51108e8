#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "ortune/context.h"
#include "runtimes/installed.h"

namespace ortune {

/// Whether a runtime is given by the path of its library, and not by name.
bool is_runtime_path(std::string_view spec);

/// Finds a runtime or plugin as Runtime::open() names it, fetching an official one if the store
/// lacks it, and keeps its files in place until this process ends. One given by a path outside the
/// store has the flavour `custom`, and no version.
Installed locate_runtime(const Context& context, std::string_view spec);

/// The installed build that locate_runtime() would take; nothing if that would need a download.
std::optional<Installed> find_installed(const Context& context, std::string_view spec,
                                        const std::string& platform);

}  // namespace ortune
