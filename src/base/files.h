#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace ortune {

namespace fs = std::filesystem;

std::string read_file(const fs::path& path);
void for_each_chunk(const fs::path& path, const std::function<void(std::string_view)>& visit);

/// Replaces the file in one step. Its folder must exist.
void write_file(const fs::path& path, std::string_view content);

/// Creates the folder and any missing parents.
void make_folder(const fs::path& path);
/// Renames in one step, within one file system.
void move_path(const fs::path& from, const fs::path& to);

/// These follow links, and are false for a path that cannot be examined.
bool is_file(const fs::path& path);
bool is_folder(const fs::path& path);

/// Whether `name`, which comes from a file or a server, stays inside the folder it is joined to.
bool is_contained_path(std::string_view name);

}  // namespace ortune
