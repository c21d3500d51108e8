#pragma once

// For the commands that take many files, and go on after a bad one.

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "cli/commands.h"

namespace ortune::cli {

using FileFilter = std::function<bool(const std::filesystem::path&)>;

/// What is in and below a folder, sorted.
struct FolderContent {
  Words wanted;
  /// The other files, hidden files and folders, and links to folders.
  Words left_out;
};

FolderContent search_folder(const std::filesystem::path& folder, const FileFilter& wanted);

/// Warns that `files` are skipped. `kinds` names what the command reads, such as `pictures`.
void report_left_out(const Invocation& call, const Words& files, std::string_view kinds);

/// The command's inputs, with each folder replaced by its content. Any other path is wanted,
/// whether or not it exists. Reports what is left out, and throws for a folder with nothing else.
FolderContent expand_folders(const Invocation& call, const FileFilter& wanted,
                             std::string_view kinds);

/// The files of a batch that could not be processed.
class Failures {
 public:
  explicit Failures(const Invocation& call) : call_(call) {}

  /// Reports `error`, whose message names the file, on standard error. Returns the file's entry
  /// for the results of `--json`: `{"file", "error"}`. A cancellation is thrown again.
  Json add(const std::string& file, const Error& error);

  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] Outcome outcome() const { return count_ == 0 ? Outcome::done : Outcome::failed; }

 private:
  const Invocation& call_;
  std::size_t count_ = 0;
};

}  // namespace ortune::cli
