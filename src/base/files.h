#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace ortune {

namespace fs = std::filesystem;

std::string read_file(const fs::path& path);
void for_each_chunk(const fs::path& path, const std::function<void(std::string_view)>& visit);
/// A small file that a person may have saved, as UTF-8 without a byte-order mark. UTF-16 with such
/// a mark, which PowerShell's `>` writes, is converted. One of over `largest` bytes is refused.
std::string read_text_file(const fs::path& path, std::size_t largest = std::size_t{4} << 20U);

/// Replaces the file in one step. Its folder must exist.
void write_file(const fs::path& path, std::string_view content);

/// Creates the folder and any missing parents.
void make_folder(const fs::path& path);
/// Renames in one step, within one file system.
void move_path(const fs::path& from, const fs::path& to);
/// Removes a file, or a folder with its content, as far as that is possible.
void discard(const fs::path& path);
/// A folder's entries, sorted; none if it cannot be read.
std::vector<fs::path> list_folder(const fs::path& folder);
/// Those of `paths` that are folders, each once, however it is reached.
std::vector<fs::path> distinct_folders(const std::vector<fs::path>& paths);
/// `.NAME` + `suffix`, beside `path`.
fs::path hidden_sibling(const fs::path& path, std::string_view suffix);

/// These follow links, and are false for a path that cannot be examined.
bool is_file(const fs::path& path);
bool is_folder(const fs::path& path);

/// An empty folder that is removed with its content.
class ScratchFolder {
 public:
  /// A new one among the system's temporary files.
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
