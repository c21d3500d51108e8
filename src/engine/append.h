#pragma once

#include <filesystem>

#include "ort/library.h"
#include "providers/wiring.h"

namespace ortune {

/// Adds a provider to a session's options through the C API. `plugin` is used by Route::plugin.
void append_provider(const ort::Library& library, ort::OrtSessionOptions* options,
                     const ProviderChoice& provider, const Wiring& wiring,
                     const std::filesystem::path& plugin);

}  // namespace ortune
