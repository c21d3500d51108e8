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

/// Chooses from `offers`. A build that lists a GPU's compute capability beats the official builds.
Choice choose_runtime(const Hardware& hardware, const std::vector<RuntimeBuild>& offers);

/// The candidates for a platform: the catalogue's builds, and user builds that list compute
/// capabilities. A pinned flavour is offered only at its pinned version. `locked` offers only pins.
std::vector<RuntimeBuild> offers_for(const Context& context, std::string_view platform,
                                     bool locked = false);

/// The last official build that has code for a GPU, even one too old for ortune; empty if none has.
std::string last_build_for(const Gpu& gpu, std::string_view platform);

}  // namespace ortune
