#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ortune/context.h"

namespace ortune {

struct LibraryFolder {
  std::filesystem::path path;
  std::string place;       ///< As in Dependency.
  bool by_loader = false;  ///< The system's loader looks here by itself.
  /// The major version of CUDA that its libraries go with, where that shows. cuDNN, cuRAND and
  /// TensorRT have the same file names for every one.
  int cuda = 0;
};

/// Where a provider's toolkit may be, best first: the store, the user's library path, Python's
/// packages, conda, toolkits, and the system. The working folder is never one of them.
std::vector<LibraryFolder> library_folders(const Context& context);

/// An ONNX Runtime library that was installed by other means. Throws Error (`not_found`).
std::filesystem::path find_system_runtime(const Context& context);

}  // namespace ortune
