#pragma once

// Translates a ProviderChoice into the call and options that one release of ONNX Runtime expects.

#include <cstdint>
#include <map>
#include <string>

#include "providers/choice.h"

namespace ortune {

struct Wiring {
  Route route = Route::none;
  std::map<std::string, std::string> options;  ///< In the provider's own spelling.
  std::map<std::string, std::string> config;  ///< For the session, before the provider is attached.
  std::uint32_t argument = 0;                 ///< For Route::symbol.
};

/// The values that ortune supplies for options that the user has not set, by role.
using Supplied = std::map<Role, std::string>;

/// `version` is N of release 1.N. Throws Error (`unsupported`) if the release lacks an option that
/// was set, because ONNX Runtime might silently ignore it.
Wiring wire(const ProviderChoice& choice, int version, bool as_plugin,
            const Supplied& supplied = {});

}  // namespace ortune
