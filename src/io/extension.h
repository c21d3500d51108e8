#pragma once

#include <fmt/format.h>

#include <filesystem>
#include <string>

#include "base/strings.h"
#include "ortune/error.h"

namespace ortune {

inline std::string extension_of(const std::filesystem::path& path) {
  return ascii_lower(path.extension().string());
}

/// Whether an output's name ends in `first`. Throws unless it ends in that or in `second`.
inline bool picks_format(const std::filesystem::path& path, const char* first, const char* second) {
  const std::string extension = extension_of(path);
  if (extension == first || extension == second) return extension == first;
  throw Error(ErrorCode::invalid_argument, fmt::format("cannot write `{}`", path.string()),
              "its extension does not name a format for this output",
              fmt::format("end the name in {} or {}", first, second));
}

}  // namespace ortune
