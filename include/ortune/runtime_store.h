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
  system,  ///< Installed by other means, and used where it is.
};

/// What a build's hash was checked against.
enum class Trust {
  catalogue,
  given,      ///< The lock file, or a hash from the caller.
  first_use,  ///< Nothing; it is recorded, and a later download must match.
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
  std::string sha256;  ///< Of the archive; for a folder, of the list of its files' hashes.
  std::vector<std::string> compute_capabilities;  ///< The GPUs that `auto` picks it for.
};

struct RuntimeInfo {
  RuntimeBuild build;
  Trust trust = Trust::first_use;
  std::filesystem::path path;  ///< Its main library; for NVIDIA's libraries, their folder.
  std::uint64_t bytes = 0;     ///< On disk; for one that is not installed, of the download.
  bool pinned = false;
  std::string damage;  ///< What a quick look found wrong with it.
};

/// What is in the store; here an empty `platform` means all of them.
ORTUNE_API std::vector<RuntimeInfo> installed_runtimes(const Context& context,
                                                       std::string_view platform = {});
/// What the catalogue has a hash for, oldest first.
ORTUNE_API std::vector<RuntimeInfo> available_runtimes(std::string_view platform = {});

struct InstallOptions {
  std::string platform;
  /// An archive, a library, a folder, a URL or `system`, instead of the official sources.
  std::string from;
  std::optional<RuntimeSource> source;  ///< `wheel` or `release`. Unset: the first that works.
  std::string sha256;                   ///< What the archive must have.
  std::vector<std::string> compute_capabilities;
  std::optional<Hardware> hardware;  ///< What `auto` chooses for. Unset: this machine.

  bool cuda_libraries = false;  ///< With a CUDA runtime, also fetch NVIDIA's libraries.
  bool tensorrt = true;         ///< Whether those include TensorRT.
  bool lock = false;            ///< Pin what is installed.
  bool locked = false;          ///< Install only what is pinned.
  bool force = false;           ///< Replace another build of the same name, and trust a new hash.
  bool dry_run = false;
};

struct Installation {
  RuntimeInfo runtime;
  bool changed = false;  ///< False if it was there already, and in a dry run.
};

struct InstallReport {
  std::vector<Installation> installed;
  std::vector<std::string> reasons;  ///< Why `auto` chose as it did.
  std::filesystem::path lock_file;   ///< Empty unless it was written.
};

/// `spec` may also be `auto`, `system`, or with `from` a name of your own. Empty means all that is
/// pinned, else the default runtime. A damaged installation is repaired.
ORTUNE_API InstallReport install_runtime(const Context& context, std::string_view spec,
                                         const InstallOptions& options = {});

struct FileProblem {
  std::filesystem::path file;
  std::string problem;
};

struct Verification {
  RuntimeInfo runtime;
  std::vector<FileProblem> problems;
  bool ran = false;  ///< It was loaded, and computed the right numbers.
};

/// Checks the installed builds that match. Empty arguments match all of them, and then a pin for
/// this platform that is not installed is a problem too.
ORTUNE_API std::vector<Verification> verify_runtimes(const Context& context,
                                                     std::string_view spec = {},
                                                     std::string_view platform = {});

struct Removal {
  RuntimeBuild build;
  bool in_use = false;  ///< Its files stay until an install or removal finds them unused.
};

/// With `unpin`, also takes it out of the lock file.
ORTUNE_API Removal remove_runtime(const Context& context, std::string_view spec,
                                  std::string_view platform = {}, bool unpin = false);

/// The installed build that Runtime::open() would take for `spec`. Never downloads.
ORTUNE_API RuntimeInfo find_runtime(const Context& context, std::string_view spec = {},
                                    std::string_view platform = {});

/// Changes exactly when what install_runtime() would fetch does. Needs nothing installed.
ORTUNE_API std::string runtime_cache_key(const Context& context, std::string_view spec = {},
                                         std::string_view platform = {});

}  // namespace ortune
