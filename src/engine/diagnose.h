#pragma once

// Why a provider does not work, from facts alone.

#include <optional>
#include <string>

#include "ortune/doctor.h"
#include "providers/spec.h"
#include "runtimes/dependencies.h"

namespace ortune {

struct Evidence {
  std::string runtime;                 ///< The one that was looked at, if any.
  std::optional<RuntimeBuild> source;  ///< The runtime or plugin that holds the provider.
  Dependencies dependencies;
  std::optional<std::string>
      failure;  ///< What trying it gave; empty if it worked. Unset: not tried.
};

/// The first thing that stands in the way, going from the hardware up, with its one remedy.
ProviderReport diagnose(const Hardware& hardware, const ProviderSpec& provider,
                        const Evidence& evidence);

/// What to install for a provider on this machine, such as `cuda12@1.26.0`; empty if nothing fits.
std::string runtime_to_install(const Hardware& hardware, const ProviderSpec& provider);

}  // namespace ortune
