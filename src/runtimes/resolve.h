#pragma once

// From a name to one build.

#include <cstdint>
#include <string>
#include <vector>

#include "runtimes/build.h"
#include "runtimes/installed.h"
#include "runtimes/lock_file.h"

namespace ortune {

inline constexpr std::string_view kInstallRuntime = "install_runtime";
inline constexpr std::string_view kCheckHashes = "check_hashes";

/// What the worker is to put in the store. runtimes/install/ does it.
struct InstallRequest {
  /// Its version, origin and hash are empty where only the files can tell them.
  RuntimeBuild build;
  Trust trust = Trust::first_use;
  std::string location;     ///< A path or URL to take it from, instead of its own source.
  bool any_source = false;  ///< The release archive will do if pip cannot get the wheel.
  bool replace = false;     ///< Another build of the same name may go.
  bool force = false;       ///< So may a hash that was trusted earlier.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(InstallRequest, build, trust, location, any_source, replace,
                                   force)

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FileProblem, file, problem)

/// The first that matches of: a pin, the newest of `installed`, the catalogue's newest, and an
/// official build that the catalogue lacks. An empty `spec` is the default runtime.
InstallRequest resolve(RuntimeSpec spec, const std::string& platform, const Pins& pins,
                       const std::vector<Installed>& installed = {});

InstallRequest request_for_pin(const RuntimeBuild& pin);

/// Has the worker carry out a request.
Installation perform(const Context& context, const InstallRequest& request);

}  // namespace ortune
