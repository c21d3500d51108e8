#pragma once

// The names of builds: flavours, versions and platforms.

#include <string>
#include <string_view>

#include "base/json.h"
#include "ortune/runtime_store.h"

namespace ortune {

inline constexpr std::string_view kDefaultFlavour = "cpu";
inline constexpr std::string_view kCustomFlavour = "custom";
inline constexpr std::string_view kSystem = "system";
inline constexpr std::string_view kOldestRuntime = "1.20";

/// A parsed `FLAVOUR[@VERSION]`. An empty field matches anything.
struct RuntimeSpec {
  /// A bare version means the CPU flavour. Throws Error (`invalid_argument`).
  static RuntimeSpec parse(std::string_view text);

  [[nodiscard]] bool matches(const RuntimeBuild& build) const;
  [[nodiscard]] std::string text() const;

  std::string flavour;
  std::string version;  ///< May be partial.
  bool latest = false;
};

/// ortune's name for a platform, or this machine's if `name` is empty. It accepts other tools'
/// spellings, such as `osx-arm64`. Throws Error (`invalid_argument`).
std::string canonical_platform(std::string_view name);

/// `8.6` for `8.6`, `86` and `sm_86`. Throws Error (`invalid_argument`).
std::string canonical_capability(std::string_view text);

/// Validates a build that was read from a file, because its names become a path. Returns the
/// problem, or an empty string.
std::string problem_with(const RuntimeBuild& build);

/// Whether it is an official wheel or release, which ortune may download automatically.
bool is_official(const RuntimeBuild& build);

void to_json(Json& json, const RuntimeBuild& build);
void from_json(const Json& json, RuntimeBuild& build);

}  // namespace ortune
