#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "providers/list.h"

namespace ortune {

inline constexpr std::string_view kAuto = "auto";
/// A key with one of these prefixes is not checked. `raw.` passes it to the provider, and `config.`
/// to the session's configuration.
inline constexpr std::string_view kRawPrefix = "raw.";
inline constexpr std::string_view kConfigPrefix = "config.";

/// A provider and the options that were set for it. Values are validated and in canonical form.
struct ProviderChoice {
  /// Parses `NAME[:KEY=VALUE,...]`. Throws Error (`invalid_argument`).
  static ProviderChoice parse(std::string_view text);

  /// Throws Error (`invalid_argument`) for an unknown key or an invalid value.
  void set(std::string_view key, std::string_view value);
  /// The value, or else the default, of the option with this role. Empty if there is none.
  [[nodiscard]] std::string value_of(Role role) const;
  [[nodiscard]] bool has(Role role) const;
  [[nodiscard]] bool is_accelerator() const;
  [[nodiscard]] bool is_lossy() const;
  /// The form that parse() reads. Equal choices have equal texts.
  [[nodiscard]] std::string text() const;

  const ProviderSpec* spec = &kCpu;
  std::map<std::string, std::string> options;
};

using Providers = std::vector<ProviderChoice>;

/// Whether a request leaves the choice to ortune.
bool is_auto(std::span<const std::string> requested);

/// Keeps the order of preference, and gives only the CPU for `auto`. Throws Error if a provider is
/// named twice, follows `cpu`, or is combined with `auto`.
Providers parse_providers(std::span<const std::string> requested);

bool is_cpu_only(const Providers& providers);

std::vector<std::string> texts_of(const Providers& providers);

/// The allowed values, for messages: for example `0 to 5` or `true or false`.
std::string describe(const OptionType& type);

}  // namespace ortune
