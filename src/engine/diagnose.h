#pragma once

// Explains why a provider does not work. It only interprets the facts it is given.

#include <optional>
#include <string>

#include "ortune/doctor.h"
#include "providers/spec.h"
#include "runtimes/dependencies.h"

namespace ortune {

struct Evidence {
  std::string runtime;                 ///< The runtime that was examined, if any.
  std::optional<RuntimeBuild> source;  ///< The runtime or plugin that includes the provider.
  Dependencies dependencies;
  /// The error from testing the provider. Empty if it worked, and unset if it was not tested.
  std::optional<std::string> failure;
};

/// Reports the first obstacle and its remedy, checking from the hardware up to the libraries.
ProviderReport diagnose(const Hardware& hardware, const ProviderSpec& provider,
                        const Evidence& evidence);

/// What to install for a provider on this machine, such as `cuda12@1.26.0`; empty if nothing fits.
std::string runtime_to_install(const Hardware& hardware, const ProviderSpec& provider);

}  // namespace ortune
