#pragma once

#include <filesystem>

namespace ortune::platform {

/// Loads a shared library privately and returns one of its symbols, or null if it has no such
/// symbol. Throws Error (`runtime`) if it cannot be loaded. The library is never unloaded.
void* load_symbol(const std::filesystem::path& library, const char* name);

/// The absolute path of the shared library or program that holds this code.
std::filesystem::path own_binary();

}  // namespace ortune::platform
