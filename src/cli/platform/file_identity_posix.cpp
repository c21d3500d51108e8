#include <sys/stat.h>

#include "cli/platform/file_identity.h"

namespace ortune::cli {
namespace {

std::optional<FileIdentity> identity_in(const struct stat& status) {
  if (!S_ISREG(status.st_mode)) return std::nullopt;
  return FileIdentity{.key = {status.st_dev, status.st_ino}, .empty = status.st_size == 0};
}

}  // namespace

std::optional<FileIdentity> identify(const std::filesystem::path& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? identity_in(status) : std::nullopt;
}

std::optional<FileIdentity> identify(std::FILE* stream) {
  struct stat status{};
  return ::fstat(::fileno(stream), &status) == 0 ? identity_in(status) : std::nullopt;
}

}  // namespace ortune::cli
