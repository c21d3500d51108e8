#pragma once

// Resolves a runtime's name to one build.

#include <string>
#include <vector>

#include "runtimes/build.h"
#include "runtimes/installed.h"
#include "runtimes/lock_file.h"

namespace ortune {

inline constexpr std::string_view kInstallRuntime = "install_runtime";
inline constexpr std::string_view kCheckHashes = "check_hashes";

/// Asks the worker to install a build. The worker's side is in runtimes/install/.
struct InstallRequest {
  /// Its version, origin and hash are empty if they can only be learnt from the files.
  RuntimeBuild build;
  Trust trust = Trust::first_use;
  std::string location;     ///< A path or URL to take it from, instead of its own source.
  bool any_source = false;  ///< Fall back to the release archive if pip cannot get the wheel.
  bool replace = false;     ///< May replace another build of the same name.
  bool force = false;       ///< May replace a hash that was trusted earlier.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(InstallRequest, build, trust, location, any_source, replace,
                                   force)

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FileProblem, file, problem)

/// Returns the first match among: a pin, the newest of `installed`, the catalogue's newest build,
/// and an official build outside the catalogue. An empty `spec` means the default runtime.
InstallRequest resolve(RuntimeSpec spec, const std::string& platform, const Pins& pins,
                       const std::vector<Installed>& installed = {});

InstallRequest request_for_pin(const RuntimeBuild& pin);

/// Runs a request in the worker.
Installation perform(const Context& context, const InstallRequest& request);

}  // namespace ortune
