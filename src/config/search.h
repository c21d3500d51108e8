#pragma once

#include <filesystem>
#include <optional>

namespace ortune {

/// The path in a variable. A leading `~` is expanded, because no shell does that for a value set in
/// a Dockerfile.
std::optional<std::filesystem::path> read_path(const char* variable);

/// The nearest file of this name from the working folder up to the root of its repository; else
/// where a new one would go. Empty if the working folder is gone.
std::filesystem::path find_project_file(const char* name);

}  // namespace ortune
