#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ortune {

namespace fs = std::filesystem;

std::string read_file(const fs::path& path);
void for_each_chunk(const fs::path& path, const std::function<void(std::string_view)>& visit);
/// Reads a hand-edited text file as UTF-8 without a byte-order mark. It converts UTF-16 with a
/// mark, which PowerShell's `>` writes. Throws if the file has more than `largest` bytes.
std::string read_text_file(const fs::path& path, std::size_t largest = std::size_t{4} << 20U);

/// Replaces the file atomically. Its folder must exist.
void write_file(const fs::path& path, std::string_view content);

/// Creates the folder and any missing parents.
void make_folder(const fs::path& path);
/// Renames atomically, within one file system.
void move_path(const fs::path& from, const fs::path& to);
/// Removes a file, or a folder with its content. Errors are ignored.
void discard(const fs::path& path);
/// A folder's entries, sorted; none if it cannot be read.
std::vector<fs::path> list_folder(const fs::path& folder);
/// The regular files in a folder and all of its subfolders, sorted.
std::vector<fs::path> list_files_below(const fs::path& folder);
/// The paths that are folders, leaving out any that resolve to the same folder as an earlier one.
std::vector<fs::path> distinct_folders(const std::vector<fs::path>& paths);
/// `.NAME` + `suffix`, beside `path`.
fs::path hidden_sibling(const fs::path& path, std::string_view suffix);

/// These follow links. A path that cannot be examined gives false or nullopt.
bool is_file(const fs::path& path);
bool is_folder(const fs::path& path);
std::optional<std::uint64_t> size_of_file(const fs::path& path);

/// An empty folder that is removed with its content.
class ScratchFolder {
 public:
  /// Creates it in the system's temporary folder.
  ScratchFolder();
  /// Whatever is at `path` is removed first.
  explicit ScratchFolder(fs::path path);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { discard(path_); }

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

/// Whether `name`, which comes from a file or a server, stays inside the folder it is joined to.
bool is_contained_path(std::string_view name);

}  // namespace ortune
