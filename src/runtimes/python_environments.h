#pragma once

// Python's packages, found without starting Python.

#include <filesystem>
#include <string>
#include <vector>

#include "ortune/doctor.h"

namespace ortune {

/// The package folders of the active environment, of the Python on PATH, and of the user.
std::vector<std::filesystem::path> site_packages();

/// The packages installed in such a folder, by the name of their records: `torch-2.9.0`.
std::vector<std::string> packages_in(const std::filesystem::path& site);

/// Every onnxruntime wheel unpacks to the same folder, so two of them overwrite each other, and
/// uninstalling one breaks the other.
std::optional<Finding> find_wheel_conflict(const std::filesystem::path& site);

}  // namespace ortune
