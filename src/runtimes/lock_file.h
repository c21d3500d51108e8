#pragma once

// `ortune.lock`: at most one build for each platform and flavour.

#include <filesystem>
#include <string_view>
#include <vector>

#include "ortune/context.h"
#include "ortune/runtime_store.h"

namespace ortune {

using Pins = std::vector<RuntimeBuild>;

/// The context's pins, for one platform or for all; none if it has no lock file. Throws Error
/// (`invalid_lock`) for one that is corrupt or newer.
Pins read_pins(const Context& context, std::string_view platform = {});

bool is_pinned(const Pins& pins, const RuntimeBuild& build);

/// These return the lock file's path. They never overwrite a file that cannot be read.
std::filesystem::path add_pins(const Context& context, const Pins& builds);
std::filesystem::path remove_pin(const Context& context, const RuntimeBuild& build);

}  // namespace ortune
