#pragma once

// Finds what a library needs, all of it at once: the system's loader stops at the first that is
// missing, and does not look in Python's packages or in the store.

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/doctor.h"
#include "runtimes/library_folders.h"

namespace ortune {

struct Needs {
  std::filesystem::path library;  ///< May be empty.
  /// Must be where the system's loader finds it. A copy elsewhere is a stub or is stale.
  std::string driver;
  std::vector<std::string> on_use;    ///< Loaded by name when an operator needs them.
  std::vector<std::string> optional;  ///< Stems of others like that, which few operators need.
};

struct Dependencies {
  /// Each after those that it needs. The C and C++ runtimes are left out.
  std::vector<Dependency> libraries;
  int cuda = 0;  ///< The major version that the library was built for.
};

/// Whether a library is part of NVIDIA's driver, which no toolkit or wheel can supply.
bool is_nvidia_driver(std::string_view library);

Dependencies find_dependencies(const Needs& needs, const std::vector<LibraryFolder>& folders);

/// Loads those that were found, so that they are taken when they are asked for by name.
void preload(const Context& context, const std::vector<Dependency>& libraries);

}  // namespace ortune
