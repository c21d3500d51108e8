#include <io.h>
#include <windows.h>

#include "cli/platform/file_identity.h"

namespace ortune::cli {
namespace {

std::optional<FileIdentity> identity_behind(HANDLE handle) {
  BY_HANDLE_FILE_INFORMATION about{};
  if (::GetFileType(handle) != FILE_TYPE_DISK || !::GetFileInformationByHandle(handle, &about)) {
    return std::nullopt;
  }
  const std::uint64_t number = (std::uint64_t{about.nFileIndexHigh} << 32U) | about.nFileIndexLow;
  return FileIdentity{.key = {about.dwVolumeSerialNumber, number},
                      .empty = about.nFileSizeHigh == 0 && about.nFileSizeLow == 0};
}

}  // namespace

std::optional<FileIdentity> identify(const std::filesystem::path& path) {
  // Opening a named pipe would consume its connection.
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored))
    return std::nullopt;
  HANDLE handle =
      ::CreateFileW(path.c_str(), 0, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                    nullptr, OPEN_EXISTING, 0, nullptr);
  if (handle == INVALID_HANDLE_VALUE) return std::nullopt;
  const auto identity = identity_behind(handle);
  ::CloseHandle(handle);
  return identity;
}

std::optional<FileIdentity> identify(std::FILE* stream) {
  return identity_behind(reinterpret_cast<HANDLE>(::_get_osfhandle(::_fileno(stream))));
}

}  // namespace ortune::cli
