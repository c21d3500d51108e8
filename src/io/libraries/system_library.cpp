#include "io/libraries/system_library.h"

#include <fmt/format.h>

#include "base/files.h"
#include "base/platform/library.h"
#include "base/platform/system.h"
#include "ortune/error.h"

namespace ortune {
namespace {

std::string library_file(std::string_view name, int major) {
  if (platform::name().starts_with("windows")) return fmt::format("{}-{}.dll", name, major);
  if (platform::name().starts_with("macos")) return fmt::format("lib{}.{}.dylib", name, major);
  return fmt::format("lib{}.so.{}", name, major);
}

/// A release's own copy, if it has one. Otherwise a bare name, for the system's loader.
std::string find_codec(std::string_view name, int major) {
  const fs::path own = platform::own_binary().parent_path() / "ortune" /
                       library_file(fmt::format("{}-ortune", name), major);
  return is_file(own) ? own.string() : library_file(name, major);
}

}  // namespace

SystemLibrary::SystemLibrary(std::string_view name, int major, std::string_view debian,
                             std::string_view homebrew, std::string_view needed_by)
    : file_(find_codec(name, major)),
      hint_(fmt::format("install the package `{}` (Debian, Ubuntu) or `{}` (elsewhere)", debian,
                        homebrew)) {
  if (const std::string problem = platform::preload(file_); !problem.empty()) {
    throw Error(ErrorCode::runtime, fmt::format("{} needs `{}`", needed_by, file_), problem, hint_);
  }
}

bool SystemLibrary::has(const char* function) const {
  return platform::system_symbol(file_.c_str(), function) != nullptr;
}

void* SystemLibrary::find(const char* function) const {
  if (void* address = platform::system_symbol(file_.c_str(), function)) return address;
  throw Error(ErrorCode::runtime, fmt::format("`{}` is too old", file_),
              fmt::format("it has no function `{}`", function), hint_);
}

}  // namespace ortune
