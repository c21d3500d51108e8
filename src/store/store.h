#pragma once

#include <filesystem>

#include "base/platform/file.h"
#include "ortune/context.h"

namespace ortune {

/// The absolute path of the store. It may not exist yet.
std::filesystem::path store_root(const Context& context);

/// Waits until no other process is writing `path`, and keeps them out while the result lives.
/// The lock dies with its process, so a kill never leaves one stuck.
[[nodiscard]] platform::File lock_path(const Context& context, const std::filesystem::path& path);

}  // namespace ortune
