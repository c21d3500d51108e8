#pragma once

// A build in the store: `runtimes/PLATFORM/ID/` holds its files and a manifest that lists them.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/context.h"
#include "ortune/runtime_store.h"

namespace ortune {

inline constexpr const char* kManifest = "manifest.json";
/// The manifest is renamed to this when a build is removed while a process still uses its files.
inline constexpr const char* kRemovedManifest = "removed.json";

struct StoredFile {
  std::string name;
  std::uint64_t size = 0;
  std::string sha256;
};

struct Installed {
  /// Where its files are.
  [[nodiscard]] const std::filesystem::path& content() const {
    return linked.empty() ? folder : linked;
  }
  [[nodiscard]] RuntimeInfo info() const;

  RuntimeBuild build;
  Trust trust = Trust::first_use;
  std::filesystem::path folder;
  std::filesystem::path linked;  ///< The folder of a system library, which is used in place.
  std::string library;           ///< The main library; empty for NVIDIA's libraries.
  std::vector<StoredFile> files;
  /// ONNX Runtime's names of the built-in providers, if the flavour does not determine them.
  std::vector<std::string> providers;
  /// Set if the manifest is unreadable, or a file is missing or has the wrong size.
  std::optional<FileProblem> damage;
};

std::filesystem::path platform_folder(const Context& context, std::string_view platform);
std::filesystem::path folder_of(const Context& context, const RuntimeBuild& build);

/// Returns nullopt if the folder does not exist, or the build was removed.
std::optional<Installed> read_installed(const std::filesystem::path& folder,
                                        const char* manifest = kManifest);
void write_manifest(const Installed& installed, const std::filesystem::path& folder);

/// For one platform or for all. Sorted by platform and flavour, then oldest first.
std::vector<Installed> list_installed(const Context& context, std::string_view platform = {});

/// The command that repairs a build.
std::string repair_command(const RuntimeBuild& build);

}  // namespace ortune
