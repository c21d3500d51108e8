#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ortune::platform {

// Libraries are loaded privately, and are never unloaded. The current folder is not searched.

/// Loads a shared library and returns one of its symbols, or null if it has no such symbol. Throws
/// Error (`runtime`) if it cannot be loaded.
void* load_symbol(const std::filesystem::path& library, const char* name);

/// A symbol of the library that the system's loader finds under a bare name; null if either is
/// absent.
void* system_symbol(const char* library, const char* name);

/// Loads a library, so that the loader takes it wherever its name is asked for later. Returns why
/// that failed, or nothing. A bare name is left to the loader to find.
std::string preload(const std::filesystem::path& library);

/// The file of the loaded library that answers to a bare name; empty if there is none.
std::filesystem::path loaded_library(const std::string& name);

/// The folders that the user has pointed the loader at, and those that it searches after them.
/// On Windows the first are those of PATH, whose libraries are found only once preloaded.
std::vector<std::filesystem::path> user_library_folders();
std::vector<std::filesystem::path> system_library_folders();

/// The absolute path of the shared library or program that holds this code.
std::filesystem::path own_binary();

}  // namespace ortune::platform
