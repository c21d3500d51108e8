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
/// What the manifest is called once its build is removed, while a process still uses the files.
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
  std::filesystem::path linked;  ///< For a system library, which is used where it is.
  std::string library;           ///< The main one; empty for NVIDIA's libraries.
  std::vector<StoredFile> files;
  /// ONNX Runtime's names for those compiled in, where the flavour does not tell.
  std::vector<std::string> providers;
  /// A manifest that cannot be read, or a file that is missing or of another size.
  std::optional<FileProblem> damage;
};

std::filesystem::path platform_folder(const Context& context, std::string_view platform);
std::filesystem::path folder_of(const Context& context, const RuntimeBuild& build);

/// Nothing if there is no such folder, or if it was removed.
std::optional<Installed> read_installed(const std::filesystem::path& folder,
                                        const char* manifest = kManifest);
void write_manifest(const Installed& installed, const std::filesystem::path& folder);

/// For one platform or for all. Sorted by platform and flavour, then oldest first.
std::vector<Installed> list_installed(const Context& context, std::string_view platform = {});

/// The command that repairs a build.
std::string repair_command(const RuntimeBuild& build);

}  // namespace ortune
