#pragma once

#include <filesystem>

#include "ortune/context.h"
#include "ortune/runtime_store.h"

namespace ortune {

/// Downloads a build's wheel into `staging` with pip, so that the user's mirror and proxy apply.
/// Throws Error: `network` if pip is missing or finds no wheel, and `io` if the disk is full.
std::filesystem::path download_wheel(const Context& context, const RuntimeBuild& build,
                                     const std::filesystem::path& staging);

}  // namespace ortune
