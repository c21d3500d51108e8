#pragma once

// Finds all of a library's dependencies. The system's loader is not enough: it stops at the first
// missing one, and does not search Python's packages or the store.

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/doctor.h"
#include "runtimes/library_folders.h"

namespace ortune {

struct Needs {
  std::filesystem::path library;  ///< May be empty.
  /// The driver library. Only the loader's own folders count, as other copies are stubs or stale.
  std::string driver;
  std::vector<std::string> on_use;    ///< Loaded by name when an operator needs them.
  std::vector<std::string> optional;  ///< Stems of such libraries that few operators need.
};

struct Dependencies {
  /// In load order, dependencies first. The C and C++ runtimes are left out.
  std::vector<Dependency> libraries;
  int cuda = 0;  ///< The major version that the library was built for.
};

/// Whether a library is part of NVIDIA's driver, which no toolkit or wheel can supply.
bool is_nvidia_driver(std::string_view library);

Dependencies find_dependencies(const Needs& needs, const std::vector<LibraryFolder>& folders);

/// Loads the libraries that were found, so that later requests by name resolve to them.
void preload(const Context& context, const std::vector<Dependency>& libraries);

}  // namespace ortune
