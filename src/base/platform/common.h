#pragma once

// Helpers shared by the POSIX and Windows implementations. Private to this folder.

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace ortune::platform {

namespace fs = std::filesystem;

/// How long File::read waits between calls of `while_waiting`.
constexpr int kReadWaitMs = 100;
/// macOS and Windows count the bytes of one read or write in 32 bits.
constexpr std::size_t kLargestTransfer = std::size_t{1} << 30U;

[[noreturn]] void throw_load_error(const fs::path& library, std::string cause);
[[noreturn]] void throw_start_error(std::string_view program, std::error_code error);

/// A fresh name for the file that is to replace `target`.
fs::path temporary_beside(const fs::path& target);

/// `extra`, and the variables of this process that it does not set; all as `NAME=value`.
std::vector<std::string> merged_environment(const std::vector<std::string>& extra);

/// Keeps only the last few kilobytes of a child's output, for Process::output().
void keep_tail(std::string& output);

// The POSIX and Windows sources each define the functions below.

/// UTF-8, whatever the code page of the process.
std::string to_text(const fs::path& path);
fs::path to_path(std::string_view text);

/// Returns nullopt if the variable is unset.
std::optional<std::string> raw_variable(const char* name);
std::vector<std::string> all_variables();
bool is_same_variable(std::string_view name, std::string_view other);

}  // namespace ortune::platform
