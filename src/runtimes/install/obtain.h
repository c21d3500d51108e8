#pragma once

#include <filesystem>

#include "runtimes/resolve.h"

namespace ortune {

struct Obtained {
  std::filesystem::path path;  ///< An archive, a library or a folder.
  RuntimeBuild build;          ///< With the source and origin that were actually used.
  Trust trust = Trust::first_use;
};

/// Downloads into `staging`, or finds what is on this machine. Nothing is checked yet.
Obtained obtain(const Context& context, const InstallRequest& request,
                const std::filesystem::path& staging);

/// A build's name in progress reports.
std::string label_of(const RuntimeBuild& build);

}  // namespace ortune
