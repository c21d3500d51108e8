#include "base/platform/file.h"

#include <fmt/format.h>

#include <cerrno>
#include <random>
#include <utility>

#include "base/platform/common.h"
#include "ortune/error.h"

namespace ortune::platform {
namespace {

bool is_out_of_space(std::error_code error) {
#ifdef EDQUOT
  if (error.value() == EDQUOT) return true;
#endif
  return error == std::errc::no_space_on_device;
}

std::string_view hint_for(std::string_view action, std::error_code error) {
  if (error == std::errc::no_such_file_or_directory || error == std::errc::not_a_directory) {
    return action == "read" ? "check the path" : "create its folder first, or choose another path";
  }
  if (error == std::errc::bad_file_descriptor) return "check the redirections of the command";
  if (error == std::errc::is_a_directory) return "name a file, not a folder";
  if (is_out_of_space(error)) {
    return "free some space, or use another disk; ORTUNE_HOME moves the store";
  }
  return "check the path and its permissions; ORTUNE_HOME moves the store";
}

}  // namespace

void throw_file_error(std::string_view action, const fs::path& path, std::error_code error) {
  const bool missing = error == std::errc::no_such_file_or_directory;
  throw Error(missing ? ErrorCode::not_found : ErrorCode::io,
              fmt::format("cannot {} `{}`", action, to_text(path)), error.message(),
              std::string(hint_for(action, error)));
}

fs::path temporary_beside(const fs::path& target) {
  return target.parent_path() / fmt::format(".ortune-{:08x}.tmp", std::random_device()());
}

File::File(int handle, fs::path name) : handle_(handle), name_(std::move(name)) {}

File::File(File&& other) noexcept
    : handle_(std::exchange(other.handle_, -1)), name_(std::move(other.name_)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(handle_, other.handle_);
  std::swap(name_, other.name_);
  return *this;
}

}  // namespace ortune::platform
