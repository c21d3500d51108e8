#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "base/platform/file.h"
#include "ortune/context.h"

namespace ortune {

/// The absolute path of the store. It may not exist yet.
std::filesystem::path store_root(const Context& context);

/// Waits until no other process is writing `path`, and keeps them out while the result lives.
/// The lock dies with its process, so a kill never leaves one stuck.
[[nodiscard]] platform::File lock_path(const Context& context, const std::filesystem::path& path,
                                       std::string_view label = {});
/// The same without waiting.
[[nodiscard]] std::optional<platform::File> try_lock_path(const std::filesystem::path& path);

}  // namespace ortune
