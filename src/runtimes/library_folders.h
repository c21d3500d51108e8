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
  /// The CUDA major version that its libraries are for, or 0 if unknown. cuDNN, cuRAND and TensorRT
  /// use the same file names for every CUDA version.
  int cuda = 0;
};

/// Where a provider's toolkit may be, best first: the store, the user's library path, Python's
/// packages, conda, toolkits, and the system. The working folder is never one of them.
std::vector<LibraryFolder> library_folders(const Context& context);

/// Finds an ONNX Runtime library that was installed outside ortune. Throws Error (`not_found`).
std::filesystem::path find_system_runtime(const Context& context);

}  // namespace ortune
