#pragma once

// Keeps the files of a build in place while any process uses them. Deleting a loaded library would
// be harmless, but ONNX Runtime opens its provider libraries only when they are first needed.

#include <filesystem>
#include <optional>
#include <vector>

#include "base/platform/file.h"
#include "runtimes/installed.h"
#include "runtimes/lock_file.h"

namespace ortune {

/// Take the lease before reading the manifest. In a read-only store it has no effect.
[[nodiscard]] platform::File take_lease(const Context& context,
                                        const std::filesystem::path& folder);

/// Leases a build until this process ends, because libraries are never unloaded. Returns its
/// current state, even if it was removed after an earlier call, or nullopt if it is gone.
std::optional<Installed> hold(const Context& context, const std::filesystem::path& folder);

/// This platform's builds, and those that were removed while this process holds them.
std::vector<Installed> list_usable(const Context& context);
/// The same builds in order of preference: the pinned ones first, then the newest.
std::vector<Installed> list_preferred(const Context& context, const Pins& pins);

/// Blocks new leases while the result lives. Returns nullopt if the build is in use.
[[nodiscard]] std::optional<platform::File> try_evict(const std::filesystem::path& folder);

/// Deletes the leftovers of killed installs, and removed builds that are no longer in use.
void sweep(const Context& context, std::string_view platform);

/// The folder where an install gathers its files. Guard it with lock_path().
std::filesystem::path staging_folder(const std::filesystem::path& folder);

}  // namespace ortune
