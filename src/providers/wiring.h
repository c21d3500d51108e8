#pragma once

// What a choice comes to for one release of ONNX Runtime.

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

/// The values that ortune has for options with these roles.
using Supplied = std::map<Role, std::string>;

/// `version` is N of release 1.N. Throws Error (`unsupported`) for an option that was set and that
/// this release lacks: it would be refused, or worse, ignored.
Wiring wire(const ProviderChoice& choice, int version, bool as_plugin,
            const Supplied& supplied = {});

}  // namespace ortune
