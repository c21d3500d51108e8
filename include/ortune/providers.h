#pragma once

// Describes the providers and their options. A provider is written `NAME[:KEY=VALUE,KEY=VALUE]`.

#include <string>
#include <string_view>
#include <vector>

#include "ortune/export.h"

namespace ortune {

struct ProviderOption {
  std::string key;
  std::string type;    ///< `flag`, `integer`, `bytes`, `choice` or `text`.
  std::string values;  ///< Its range or its choices, in words.
  std::string default_value;
  std::string help;
  std::string since;                ///< The first release, from 1.20 on, that supports it.
  bool lossy = false;               ///< A non-default value may reduce precision.
  std::vector<std::string> tuning;  ///< The values that tune() tries.
};

struct ProviderInfo {
  std::string name;
  std::string title;
  std::string ort_name;
  std::vector<std::string> systems;
  std::vector<std::string> flavours;  ///< The official runtimes and plugins that include it.
  std::vector<ProviderOption> options;
  /// The rewrites that make its fastest graph. One that ends in `?` pays only for some inputs.
  std::vector<std::string> recipe;
};

ORTUNE_API std::vector<ProviderInfo> provider_infos();

/// Takes a provider with or without options. Throws Error (`invalid_argument`) for an unknown one.
ORTUNE_API ProviderInfo provider_info(std::string_view provider);

}  // namespace ortune
