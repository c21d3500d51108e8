#pragma once

#include <string>
#include <vector>

#include "ortune/runtime_store.h"

namespace ortune::cli {

/// A row for each: its name, platform, size, source and state.
std::string runtimes_table(const std::vector<RuntimeInfo>& runtimes, std::string_view indent = "");

/// For example `installed cpu@1.32.0 for linux-x64 (28.1 MB, hash from the catalogue)`.
std::string installation_line(const Installation& installation, bool dry_run = false);

}  // namespace ortune::cli
