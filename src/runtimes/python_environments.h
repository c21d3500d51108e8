#pragma once

// Python's packages, found without starting Python.

#include <filesystem>
#include <string>
#include <vector>

#include "ortune/doctor.h"

namespace ortune {

/// The package folders of the active environment, of the one that holds ortune's wheel, of the
/// Python on PATH, and of the user.
std::vector<std::filesystem::path> site_packages();

/// The Python that holds ortune's wheel, since its environment need not be active. If that has no
/// pip, or there is none, the name of the one on PATH.
std::string python_with_pip();

/// The packages installed in such a folder, named as in `.dist-info`: `torch-2.9.0`.
std::vector<std::string> packages_in(const std::filesystem::path& site);

/// Detects conflicting onnxruntime wheels. All of them unpack to the same folder, so they overwrite
/// each other, and uninstalling one breaks the other.
std::optional<Finding> find_wheel_conflict(const std::filesystem::path& site);

}  // namespace ortune
