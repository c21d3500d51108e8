#include "cli/file_batch.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/documents.h"

namespace ortune::cli {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> files_below(const fs::path& folder, const FileFilter& wanted) {
  std::vector<std::string> files;
  for (fs::recursive_directory_iterator entry(folder); entry != fs::end(entry); ++entry) {
    std::error_code ignored;
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory(ignored) && !entry->is_other(ignored) &&
               wanted(entry->path())) {
      files.push_back(entry->path().string());
    }
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace

std::vector<std::string> expand_folders(const std::vector<std::string>& paths,
                                        const FileFilter& wanted, std::string_view kinds) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    std::error_code ignored;
    if (!fs::is_directory(path, ignored)) {
      files.push_back(path);
      continue;
    }
    const std::vector<std::string> found = files_below(path, wanted);
    if (found.empty()) {
      throw Error(ErrorCode::not_found, fmt::format("there is nothing to read in `{}`", path),
                  fmt::format("the folder has no {}", kinds),
                  "check the path; a file with another extension can be passed by its name");
    }
    files.insert(files.end(), found.begin(), found.end());
  }
  return files;
}

Json Failures::add(const std::string& file, const Error& error) {
  if (error.code() == ErrorCode::cancelled) throw Error(error);
  ++count_;
  call_.console.report(error, false);
  return {{"file", file}, {"error", document(error)}};
}

}  // namespace ortune::cli
