#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "runtimes/build.h"

namespace ortune {

/// An official wheel.
struct CatalogueEntry {
  [[nodiscard]] RuntimeBuild build() const;
  /// False for the CUDA builds that are too old for ortune.
  [[nodiscard]] bool installable() const;
  /// The oldest glibc or macOS that it loads on; empty for Windows.
  [[nodiscard]] std::string least_system() const;

  std::string_view flavour;
  std::string_view version;
  std::string_view platform;
  std::string_view file;
  std::uint64_t size;
  std::string_view sha256;
  std::string_view targets;  ///< As for gpu_fit().
};

/// The official builds that ortune knows, sorted by flavour and then oldest first.
std::span<const CatalogueEntry> catalogue();

/// The newest installable entry that matches; null if there is none.
const CatalogueEntry* find_entry(const RuntimeSpec& spec, std::string_view platform);

/// The entry for a build with this very hash; null if there is none.
const CatalogueEntry* find_entry(const RuntimeBuild& build);

}  // namespace ortune
