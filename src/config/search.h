#pragma once

#include <filesystem>
#include <optional>

namespace ortune {

/// The path in a variable, with a leading `~` expanded, as no shell does for a Dockerfile's value.
std::optional<std::filesystem::path> read_path(const char* variable);

/// The nearest file of this name from the working folder up to the root of its repository; else
/// where a new one would go. Empty if the working folder is gone.
std::filesystem::path find_project_file(const char* name);

}  // namespace ortune
