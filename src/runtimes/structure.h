#pragma once

#include <vector>

#include "runtimes/installed.h"

namespace ortune {

/// Checks that the libraries fit the build's platform and flavour: their format, architecture,
/// entry points and providers. It loads nothing, so it works for any platform.
std::vector<FileProblem> check_structure(const Installed& installed);

/// Whether a file is named like ONNX Runtime's own library.
bool is_runtime_library(std::string_view name);

}  // namespace ortune
