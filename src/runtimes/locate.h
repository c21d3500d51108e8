#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ortune/context.h"
#include "runtimes/installed.h"

namespace ortune {

/// Whether a runtime is given by the path of its library, and not by name.
bool is_runtime_path(std::string_view spec);

/// Finds the runtime or plugin for a Runtime::open() spec, and leases it until this process ends. A
/// missing official build is downloaded. A library given by a path outside the store gets the
/// flavour `custom` and no version.
Installed locate_runtime(const Context& context, std::string_view spec);

/// The installed build that locate_runtime() would use, or nullopt if it would have to download.
std::optional<Installed> find_installed(const Context& context, std::string_view spec,
                                        const std::string& platform);

}  // namespace ortune
