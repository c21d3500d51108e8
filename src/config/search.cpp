#include "config/search.h"

#include "base/files.h"
#include "base/platform/system.h"

namespace ortune {

std::optional<fs::path> read_path(const char* variable) {
  const auto value = platform::get_variable(variable);
  if (!value) return std::nullopt;
  if (value->starts_with("~/")) return platform::home_folder() / value->substr(2);
  return *value;
}

fs::path find_project_file(const char* name) {
  constexpr auto kShared = fs::perms::sticky_bit | fs::perms::others_write;
  std::error_code gone;
  const fs::path start = fs::current_path(gone);
  if (gone) return {};
  for (fs::path folder = start;; folder = folder.parent_path()) {
    // Anyone can put a file in a folder such as /tmp.
    const bool open_to_all = (fs::status(folder, gone).permissions() & kShared) == kShared;
    if ((folder == start || !open_to_all) && is_file(folder / name)) return folder / name;
    // A file outside a repository does not apply to it.
    if (!folder.has_relative_path() || fs::exists(folder / ".git", gone)) return start / name;
  }
}

}  // namespace ortune
