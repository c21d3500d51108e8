#pragma once

#include <filesystem>

#include "ort/library.h"
#include "providers/wiring.h"

namespace ortune {

/// Makes the calls that add a provider to a session's options. `plugin` is for Route::plugin.
void append_provider(const ort::Library& library, ort::OrtSessionOptions* options,
                     const ProviderChoice& provider, const Wiring& wiring,
                     const std::filesystem::path& plugin);

}  // namespace ortune
