#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "providers/list.h"

namespace ortune {

inline constexpr std::string_view kAuto = "auto";
/// The escapes: such a key goes to the provider, or to the session's configuration, unchecked.
inline constexpr std::string_view kRawPrefix = "raw.";
inline constexpr std::string_view kConfigPrefix = "config.";

/// A provider with the options that were set, each checked and in one spelling.
struct ProviderChoice {
  /// `NAME[:KEY=VALUE,...]`. Throws Error (`invalid_argument`).
  static ProviderChoice parse(std::string_view text);

  /// Throws the same.
  void set(std::string_view key, std::string_view value);
  /// The value that is set, else the default; empty if the provider has no such option.
  [[nodiscard]] std::string value_of(Role role) const;
  [[nodiscard]] bool has(Role role) const;
  [[nodiscard]] bool is_accelerator() const;
  [[nodiscard]] bool is_lossy() const;
  /// What parse() reads back. Equal choices have equal texts.
  [[nodiscard]] std::string text() const;

  const ProviderSpec* spec = &kCpu;
  std::map<std::string, std::string> options;
};

using Providers = std::vector<ProviderChoice>;

/// Whether a request leaves the choice to ortune.
bool is_auto(std::span<const std::string> requested);

/// In order; the CPU alone for `auto`. Throws for a list that cannot be followed.
Providers parse_providers(std::span<const std::string> requested);

bool is_cpu_only(const Providers& providers);

std::vector<std::string> texts_of(const Providers& providers);

/// For example `0 to 5`, or `true, false`.
std::string describe(const OptionType& type);

}  // namespace ortune
