#pragma once

// Which runtime suits a machine.

#include <string>
#include <vector>

#include "ortune/hardware.h"
#include "ortune/runtime_store.h"

namespace ortune {

struct Choice {
  std::vector<RuntimeBuild> builds;  ///< A runtime, then any plugin. Empty if none fits.
  std::vector<std::string> reasons;
};

/// Chooses out of `offers`. A build that is given compute capabilities beats the official ones for
/// those GPUs.
Choice choose_runtime(const Hardware& hardware, const std::vector<RuntimeBuild>& offers);

/// The catalogue's builds for a platform, and those of the user's own that name their GPUs. A
/// flavour that is pinned is offered at that version alone; with `locked`, only pins are.
std::vector<RuntimeBuild> offers_for(const Context& context, std::string_view platform,
                                     bool locked = false);

/// The last official build that has code for a GPU, even one too old for ortune; empty if none has.
std::string last_build_for(const Gpu& gpu, std::string_view platform);

}  // namespace ortune
