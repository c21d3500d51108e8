#include "cli/file_batch.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "cli/documents.h"

namespace ortune::cli {

namespace fs = std::filesystem;

FolderContent search_folder(const fs::path& folder, const FileFilter& wanted) {
  FolderContent content;
  for (fs::recursive_directory_iterator entry(folder); entry != fs::end(entry); ++entry) {
    std::error_code ignored;
    const bool hidden = entry->path().filename().string().starts_with('.');
    const bool is_folder = entry->is_directory(ignored);
    if (is_folder && !hidden && !entry->is_symlink(ignored)) continue;
    entry.disable_recursion_pending();
    const bool taken = !hidden && !is_folder && !entry->is_other(ignored) && wanted(entry->path());
    (taken ? content.wanted : content.left_out).push_back(entry->path().string());
  }
  std::ranges::sort(content.wanted);
  std::ranges::sort(content.left_out);
  return content;
}

void report_left_out(const Invocation& call, const Words& files, std::string_view kinds) {
  constexpr std::size_t kMostNamed = 10;
  if (files.empty()) return;
  const auto named = std::span(files).first(std::min(files.size(), kMostNamed));
  const std::size_t more = files.size() - named.size();
  call.console.log(
      LogLevel::warning,
      fmt::format("left out, as hidden, linked folders or not {}: `{}`{}", kinds,
                  fmt::join(named, "`, `"),
                  more == 0 ? "" : fmt::format(" and {} more, which `--verbose` names", more)));
  for (const std::string& file : std::span(files).last(more)) {
    call.console.log(LogLevel::debug, fmt::format("left out: `{}`", file));
  }
}

FolderContent expand_folders(const Invocation& call, const FileFilter& wanted,
                             std::string_view kinds) {
  FolderContent all;
  for (const std::string& path : call.args.inputs) {
    if (std::error_code ignored; !fs::is_directory(path, ignored)) {
      all.wanted.push_back(path);
      continue;
    }
    const FolderContent found = search_folder(path, wanted);
    if (found.wanted.empty()) {
      throw Error(ErrorCode::not_found, fmt::format("there is nothing to read in `{}`", path),
                  fmt::format("the folder has no {}", kinds),
                  "check the path; a file with another extension can be passed by its name");
    }
    all.wanted.insert(all.wanted.end(), found.wanted.begin(), found.wanted.end());
    all.left_out.insert(all.left_out.end(), found.left_out.begin(), found.left_out.end());
  }
  report_left_out(call, all.left_out, kinds);
  return all;
}

Json Failures::add(const std::string& file, const Error& error) {
  if (error.code() == ErrorCode::cancelled) throw Error(error);
  ++count_;
  call_.console.report(error, false);
  return {{"file", file}, {"error", document(error)}};
}

}  // namespace ortune::cli
