#pragma once

// Installing, pinning, checking and removing runtimes. A `spec` is `FLAVOUR[@VERSION]`, where the
// version may be partial (`1.24`) or `latest`. An empty `platform` means this machine's.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/context.h"
#include "ortune/export.h"
#include "ortune/hardware.h"

namespace ortune {

enum class RuntimeKind {
  runtime,  ///< ONNX Runtime itself.
  plugin,   ///< A provider that any runtime from 1.23 on can load.
  library,  ///< One of NVIDIA's libraries.
};

enum class RuntimeSource {
  wheel,    ///< An official wheel, through pip.
  release,  ///< An official release archive.
  url,
  path,    ///< An archive, library or folder on this machine.
  system,  ///< Installed outside ortune, and used in place.
};

/// What a build's hash was checked against.
enum class Trust {
  catalogue,
  given,      ///< A hash from the lock file or from the caller.
  first_use,  ///< Nothing. The hash is recorded, and later downloads must match it.
};

ORTUNE_API std::string_view to_string(RuntimeKind kind) noexcept;
ORTUNE_API std::string_view to_string(RuntimeSource source) noexcept;
ORTUNE_API std::string_view to_string(Trust trust) noexcept;

/// One prebuilt package, as `ortune.lock` pins it.
struct ORTUNE_API RuntimeBuild {
  /// For example `cpu@1.32.0`.
  [[nodiscard]] std::string id() const;
  [[nodiscard]] RuntimeKind kind() const;

  std::string flavour;
  std::string version;
  std::string platform;
  RuntimeSource source = RuntimeSource::wheel;
  std::string origin;  ///< The file's name, or its URL or path.
  std::string sha256;  ///< The hash of the archive, or of a folder's list of file hashes.
  std::vector<std::string> compute_capabilities;  ///< The GPUs that `auto` picks it for.
};

struct RuntimeInfo {
  RuntimeBuild build;
  Trust trust = Trust::first_use;
  std::filesystem::path path;  ///< Its main library; for NVIDIA's libraries, their folder.
  std::uint64_t bytes = 0;     ///< The size on disk, or the download size if it is not installed.
  bool pinned = false;
  /// What a check of file sizes and the manifest found wrong; empty if nothing.
  std::string damage;
};

/// Lists the installed builds. Here an empty `platform` means all platforms.
ORTUNE_API std::vector<RuntimeInfo> installed_runtimes(const Context& context,
                                                       std::string_view platform = {});
/// Lists the official builds whose hashes ortune knows (the catalogue), oldest first.
ORTUNE_API std::vector<RuntimeInfo> available_runtimes(std::string_view platform = {});

struct InstallOptions {
  std::string platform;
  /// An archive, a library, a folder, a URL or `system`, instead of the official sources.
  std::string from;
  std::optional<RuntimeSource> source;  ///< `wheel` or `release`. If unset, both are tried.
  std::string sha256;                   ///< The expected hash of the archive.
  std::vector<std::string> compute_capabilities;
  std::optional<Hardware> hardware;  ///< The machine that `auto` chooses for; this one by default.

  bool cuda_libraries = false;  ///< With a CUDA runtime, also fetch NVIDIA's libraries.
  bool tensorrt = true;         ///< Include TensorRT in those libraries.
  bool lock = false;            ///< Pin what is installed.
  bool locked = false;          ///< Install only what is pinned.
  bool force = false;           ///< Replace another build of the same name, and trust a new hash.
  bool dry_run = false;
};

struct Installation {
  RuntimeInfo runtime;
  bool changed = false;  ///< False if it was already installed, and in a dry run.
};

struct InstallReport {
  std::vector<Installation> installed;
  std::vector<std::string> reasons;  ///< Why `auto` chose as it did.
  std::filesystem::path lock_file;   ///< Empty unless it was written.
};

/// Installs a build, or repairs a damaged one. `spec` may also be `auto`, `system`, or a name of
/// your own if `from` is set. Empty means all pinned builds, or else the default runtime.
ORTUNE_API InstallReport install_runtime(const Context& context, std::string_view spec,
                                         const InstallOptions& options = {});

struct FileProblem {
  std::filesystem::path file;
  std::string problem;
};

struct Verification {
  RuntimeInfo runtime;
  std::vector<FileProblem> problems;
  bool ran = false;  ///< It was loaded, and ran a test model correctly.
};

/// Verifies the matching installed builds; empty arguments match all. A build that is pinned for
/// this platform but not installed is also reported as a problem.
ORTUNE_API std::vector<Verification> verify_runtimes(const Context& context,
                                                     std::string_view spec = {},
                                                     std::string_view platform = {});

struct Removal {
  RuntimeBuild build;
  bool in_use = false;  ///< A process is using it, so a later install or removal deletes its files.
};

/// Removes an installed build. With `unpin`, also removes it from the lock file.
ORTUNE_API Removal remove_runtime(const Context& context, std::string_view spec,
                                  std::string_view platform = {}, bool unpin = false);

/// The installed build that Runtime::open() would take for `spec`. Never downloads.
ORTUNE_API RuntimeInfo find_runtime(const Context& context, std::string_view spec = {},
                                    std::string_view platform = {});

/// A key for caching runtimes in CI. It changes exactly when install_runtime() would download
/// something different, and needs nothing installed.
ORTUNE_API std::string runtime_cache_key(const Context& context, std::string_view spec = {},
                                         std::string_view platform = {});

}  // namespace ortune
