#pragma once

// The worker's side of installing and checking runtimes.

#include <vector>

#include "runtimes/resolve.h"

namespace ortune {

/// Downloads, verifies and unpacks a build, which then appears in the store atomically. Returns the
/// complete `build`, and whether anything `changed`.
Json install_build(const Context& context, const InstallRequest& request);

/// Compares every file with the manifest, and looks for files that it does not list.
std::vector<FileProblem> check_hashes(const Context& context, const Installed& installed);

}  // namespace ortune
