#include "io/libraries/system_library.h"

#include <fmt/format.h>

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

}  // namespace

SystemLibrary::SystemLibrary(std::string_view name, int major, std::string_view debian,
                             std::string_view homebrew, std::string_view needed_by)
    : file_(library_file(name, major)),
      hint_(fmt::format("install the package `{}` (Debian, Ubuntu) or `{}` (Homebrew)", debian,
                        homebrew)) {
  if (const std::string problem = platform::preload(file_); !problem.empty()) {
    throw Error(ErrorCode::runtime, fmt::format("{} needs `{}`", needed_by, file_), problem, hint_);
  }
}

void* SystemLibrary::find(const char* function) const {
  if (void* address = platform::system_symbol(file_.c_str(), function)) return address;
  throw Error(ErrorCode::runtime, fmt::format("`{}` is too old", file_),
              fmt::format("it has no function `{}`", function), hint_);
}

}  // namespace ortune
