#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ortune::platform {

/// Returns nullopt if the environment variable is unset or empty.
std::optional<std::string> get_variable(const char* name);
/// Whether a variable is set, even to an empty string.
bool has_variable(const char* name);
/// The absolute folders in a variable such as PATH.
std::vector<std::filesystem::path> path_list(const char* name);
void set_variable(const char* name, const char* value);
void unset_variable(const char* name);

/// The user's home folder, and the folder where this system keeps caches. Empty if unknown.
std::filesystem::path home_folder();
std::filesystem::path cache_folder();

/// For example `linux-x64`, `macos-arm64` or `windows-x64`.
std::string_view name();

/// The version of glibc, macOS or Windows. Prebuilt libraries need a minimum version.
std::string system_version();

/// The 256-bit VNNI of Alder Lake and Zen 5, which the packaged cpuinfo library does not detect.
bool has_avx_vnni();

/// The logical processors that this process may run on.
int allowed_processors();

std::uint64_t total_memory();

/// The memory available without swapping. Container limits are not applied.
std::uint64_t free_memory();

/// The processor time that all of this process's threads have used.
double process_cpu_seconds();

/// This process's peak resident memory, in bytes.
std::uint64_t peak_memory();
/// Resets peak_memory(), on systems that allow it.
void reset_peak_memory();

/// Hands memory that has been freed back to the system.
void release_free_memory();

/// For memory that is about to be filled. A large block then takes far fewer page faults on Linux.
void prefer_huge_pages(std::span<std::byte> memory);

}  // namespace ortune::platform
