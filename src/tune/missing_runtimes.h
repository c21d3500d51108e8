#pragma once

// The runtimes that could be faster on this machine, but are not installed.

#include "ortune/hardware.h"
#include "tune/environment.h"

namespace ortune {

/// Installs them, with the NVIDIA libraries that they lack. Notes what was installed, and why
/// anything was not. The lock file and the runtime of commands without a plan stay as they are.
void install_missing_runtimes(const Context& context, const Model& model,
                              const TuneOptions& options, Environment& found);

/// Sets Environment::worth_installing. Unless that was tried, it also notes how to install them.
void recommend_runtimes(const Context& context, const Hardware& hardware, const Model& model,
                        const TuneOptions& options, Environment& found);

}  // namespace ortune
