#pragma once

// Keeps the files of a build in place while any process uses them. Deleting a loaded library would
// be harmless, but ONNX Runtime opens its provider libraries only when they are first needed.

#include <filesystem>
#include <optional>
#include <vector>

#include "base/platform/file.h"
#include "runtimes/installed.h"

namespace ortune {

/// Take it before reading the manifest. In a store that cannot be written it holds nothing.
[[nodiscard]] platform::File take_lease(const Context& context,
                                        const std::filesystem::path& folder);

/// Leases a build until this process ends, since libraries are never unloaded. Returns it as it is
/// now, even if it has been removed since an earlier call; nothing if it is gone.
std::optional<Installed> hold(const Context& context, const std::filesystem::path& folder);

/// This platform's builds, and those that were removed while this process holds them.
std::vector<Installed> list_usable(const Context& context);

/// Keeps users out while the result lives; nothing if the build is in use.
[[nodiscard]] std::optional<platform::File> try_evict(const std::filesystem::path& folder);

/// Deletes what killed installs have left, and removed builds that are no longer in use.
void sweep(const Context& context, std::string_view platform);

/// Where an install of `name` gathers its files. lock_path() of it guards that.
std::filesystem::path staging_folder(const std::filesystem::path& folder);

}  // namespace ortune
