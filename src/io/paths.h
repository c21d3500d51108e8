#pragma once

#include <fmt/format.h>

#include <filesystem>
#include <string>

#include "base/platform/file.h"
#include "base/strings.h"
#include "ortune/error.h"

namespace ortune {

inline std::string extension_of(const std::filesystem::path& path) {
  return ascii_lower(path.extension().string());
}

/// Opens an output file, or standard output for `-`.
inline platform::AtomicFile open_output(const std::filesystem::path& path) {
  if (path == "-") return platform::AtomicFile(platform::File::standard_output());
  return platform::AtomicFile(path);
}

/// A line of JSON Lines up to its own members. `members` is empty, or a JSON object.
inline std::string line_opening(std::size_t index, std::string_view members) {
  if (members.size() <= 2) return fmt::format("{{\"index\":{}", index);
  return fmt::format("{{\"index\":{},{}", index, members.substr(1, members.size() - 2));
}

/// Whether an output's extension is `first`. Throws unless it is `first` or `second`.
inline bool picks_format(const std::filesystem::path& path, const char* first, const char* second) {
  const std::string extension = extension_of(path);
  if (extension == first || extension == second) return extension == first;
  throw Error(ErrorCode::invalid_argument, fmt::format("cannot write `{}`", path.string()),
              "its extension does not name a format for this output",
              fmt::format("end the name in {} or {}", first, second));
}

}  // namespace ortune
