#pragma once

#include <vector>

#include "runtimes/installed.h"

namespace ortune {

/// Whether the libraries are what the build's names say: their format and processor, their entry
/// points, and the flavour's providers. Works for any platform.
std::vector<FileProblem> check_structure(const Installed& installed);

/// Whether a file is named like ONNX Runtime's own library.
bool is_runtime_library(std::string_view name);

}  // namespace ortune
