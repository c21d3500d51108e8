#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ortune::platform {

// Libraries are loaded with local symbols and never unloaded. The current folder is not searched.

/// Loads a shared library and returns one of its symbols, or null if it has no such symbol. Throws
/// Error (`runtime`) if it cannot be loaded.
void* load_symbol(const std::filesystem::path& library, const char* name);

/// Loads a library by its bare name and returns one of its symbols; null if either is missing.
void* system_symbol(const char* library, const char* name);

/// Loads a library so that later requests for its name resolve to it. Returns the error message, or
/// an empty string on success. The system's loader searches for a bare name.
std::string preload(const std::filesystem::path& library);

/// The path of the already loaded library with this bare name; empty if there is none.
std::filesystem::path loaded_library(const std::string& name);

/// The user's library path (such as LD_LIBRARY_PATH), and the system folders searched after it. On
/// Windows the first is PATH, and libraries there are found only after preload().
std::vector<std::filesystem::path> user_library_folders();
std::vector<std::filesystem::path> system_library_folders();

/// The absolute path of the shared library or program that holds this code.
std::filesystem::path own_binary();

}  // namespace ortune::platform
