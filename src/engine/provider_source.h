#pragma once

// Which runtime, and which plugin, a provider comes from.

#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "providers/choice.h"
#include "runtimes/dependencies.h"
#include "runtimes/installed.h"

namespace ortune {

struct ProviderSource {
  RuntimeBuild build;             ///< The runtime, or the plugin.
  std::filesystem::path library;  ///< Empty for a provider that is part of the runtime's own.
  bool as_plugin = false;
};

/// Nothing if neither `runtime` nor an installed plugin holds it. Loads nothing.
std::optional<ProviderSource> find_source(const Context& context, const ProviderChoice& provider,
                                          const Installed& runtime);

Needs needs_of(const ProviderSpec& provider, const ProviderSource& source);

/// The runtime to use for these providers when none is named, as Runtime::open() takes it: a pinned
/// one that holds them, else the default if a plugin does, else the best that is installed.
std::string runtime_for(const Context& context, const Providers& providers);

/// The id of the runtime that is used when nothing else decides.
std::string default_runtime(const Context& context);

/// Whether a plan may bring this runtime into use: it is at hand, and no lock file rules it out.
bool is_available(const Context& context, const std::string& id);

}  // namespace ortune
