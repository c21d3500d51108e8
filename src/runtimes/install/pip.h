#pragma once

#include <filesystem>

#include "ortune/context.h"
#include "ortune/runtime_store.h"

namespace ortune {

/// Has pip download a build's wheel into `staging`, so that the user's mirror and proxy apply.
/// Throws Error: `network` if there is no pip or it gets no wheel, `io` if the disk is full.
std::filesystem::path download_wheel(const Context& context, const RuntimeBuild& build,
                                     const std::filesystem::path& staging);

}  // namespace ortune
