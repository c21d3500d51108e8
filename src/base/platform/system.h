#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace ortune::platform {

/// Nothing for a variable that is unset or empty.
std::optional<std::string> get_variable(const char* name);
void set_variable(const char* name, const char* value);

/// The user's home folder, and the folder where this system keeps caches. Empty if unknown.
std::filesystem::path home_folder();
std::filesystem::path cache_folder();

/// For example `linux-x64` or `macos-arm64`.
std::string_view name();

/// The logical processors that this process may run on.
int allowed_processors();

/// Memory that can be taken without swapping, before any container's limit.
std::uint64_t free_memory();

/// The processor time that all of this process's threads have used.
double process_cpu_seconds();

/// Hands memory that has been freed back to the system.
void release_free_memory();

}  // namespace ortune::platform
