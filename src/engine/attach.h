#pragma once

#include "ort/api.h"
#include "ortune/runtime.h"
#include "providers/wiring.h"

namespace ortune {

/// Finds and loads a provider's libraries, and adds it to a session's options. If it cannot start,
/// throws ProviderError with the diagnosed cause and its remedy.
void attach_provider(const Context& context, const Runtime& runtime,
                     ort::OrtSessionOptions* options, const ProviderChoice& provider,
                     const Supplied& supplied);

}  // namespace ortune
