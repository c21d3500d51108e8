#pragma once

// What can be written as a provider: `NAME` or `NAME:KEY=VALUE,KEY=VALUE`.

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
  std::string since;                ///< The first ONNX Runtime that has it, from 1.20 on.
  bool lossy = false;               ///< Another value than the default may lower precision.
  std::vector<std::string> tuning;  ///< The values that tune() tries.
};

struct ProviderInfo {
  std::string name;
  std::string title;
  std::string ort_name;
  std::vector<std::string> systems;
  std::vector<std::string> flavours;  ///< The official runtimes and plugins that hold it.
  std::vector<ProviderOption> options;
};

ORTUNE_API std::vector<ProviderInfo> provider_infos();

/// Takes a provider with or without options. Throws Error (`invalid_argument`) for an unknown one.
ORTUNE_API ProviderInfo provider_info(std::string_view provider);

}  // namespace ortune
