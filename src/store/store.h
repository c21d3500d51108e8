#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string_view>

#include "base/platform/file.h"
#include "ortune/context.h"

namespace ortune {

/// The absolute path of the store. It may not exist yet.
std::filesystem::path store_root(const Context& context);

/// Runs optional work on the store, such as a cache write. An Error is logged and gives false.
bool try_or_log(const Context& context, const std::function<void()>& work);

/// Waits until no other process is writing `path`, and keeps them out while the result lives.
/// The lock dies with its process, so a kill never leaves one stuck.
[[nodiscard]] platform::File lock_path(const Context& context, const std::filesystem::path& path,
                                       std::string_view label = {});
/// Like lock_path(), but returns nullopt instead of waiting.
[[nodiscard]] std::optional<platform::File> try_lock_path(const std::filesystem::path& path);

}  // namespace ortune
