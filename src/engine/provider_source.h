#pragma once

// Which runtime, and which plugin, a provider comes from.

#include <filesystem>
#include <optional>
#include <string>

#include "providers/choice.h"
#include "runtimes/dependencies.h"
#include "runtimes/installed.h"

namespace ortune {

struct ProviderSource {
  RuntimeBuild build;             ///< The runtime, or the plugin.
  std::filesystem::path library;  ///< Empty if the provider is in the runtime's main library.
  bool as_plugin = false;
};

/// Returns nullopt if neither `runtime` nor an installed plugin has the provider. Loads nothing.
std::optional<ProviderSource> find_source(const Context& context, const ProviderChoice& provider,
                                          const Installed& runtime);

Needs needs_of(const ProviderSpec& provider, const ProviderSource& source);

/// Whether this build is installed and has the provider, but a library of its toolkit is missing.
bool lacks_toolkit(const Context& context, const ProviderSpec& provider, const RuntimeBuild& build);

/// The Runtime::open() spec to use for these providers when none is named. It is a pinned runtime
/// that has them, or else the best installed one. Empty means the default runtime.
std::string runtime_for(const Context& context, const Providers& providers);

/// The id of the runtime that is used when nothing else decides.
std::string default_runtime(const Context& context);

/// Whether a plan may use this runtime: it is pinned or, without pins, installed or the default.
bool is_available(const Context& context, const std::string& id);

}  // namespace ortune
