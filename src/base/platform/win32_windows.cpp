#include <array>

#include "base/platform/win32.h"
#include "base/strings.h"

namespace ortune::platform {
namespace {

/// Replaces system_category(), whose mappings vary and whose messages use the ANSI code page.
class WindowsCategory : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "windows"; }

  [[nodiscard]] std::string message(int code) const override {
    std::array<wchar_t, 1024> text{};
    const DWORD length = ::FormatMessageW(
        FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK,
        nullptr, static_cast<DWORD>(code), 0, text.data(), static_cast<DWORD>(text.size()),
        nullptr);
    if (length == 0) return "Windows error " + std::to_string(code);
    std::string sentence(trim(narrow({text.data(), length})));
    if (sentence.ends_with('.')) sentence.pop_back();
    return sentence;
  }

  [[nodiscard]] std::error_condition default_error_condition(int code) const noexcept override {
    switch (code) {
      case ERROR_FILE_NOT_FOUND:
      case ERROR_PATH_NOT_FOUND:
      case ERROR_INVALID_DRIVE:
      case ERROR_INVALID_NAME:
      case ERROR_BAD_NETPATH:
      case ERROR_BAD_NET_NAME: return std::errc::no_such_file_or_directory;
      case ERROR_DISK_FULL:
      case ERROR_HANDLE_DISK_FULL:
      case ERROR_DISK_QUOTA_EXCEEDED: return std::errc::no_space_on_device;
      case ERROR_DIRECTORY: return std::errc::not_a_directory;
      case ERROR_INVALID_HANDLE: return std::errc::bad_file_descriptor;
      case ERROR_ACCESS_DENIED: return std::errc::permission_denied;
      default: return {code, *this};
    }
  }
};

}  // namespace

std::wstring widen(std::string_view text) {
  std::wstring wide(text.size(), L'\0');
  const int size = static_cast<int>(text.size());
  const int length = ::MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size);
  wide.resize(static_cast<std::size_t>(length));
  return wide;
}

std::string narrow(std::wstring_view text) {
  std::string bytes(text.size() * 3, '\0');
  const int length =
      ::WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()), bytes.data(),
                            static_cast<int>(bytes.size()), nullptr, nullptr);
  bytes.resize(static_cast<std::size_t>(length));
  return bytes;
}

std::string to_text(const fs::path& path) { return narrow(path.native()); }
fs::path to_path(std::string_view text) { return widen(text); }

std::error_code windows_error(DWORD code) {
  static const WindowsCategory category;
  return {static_cast<int>(code), category};
}

std::wstring full_path(const fs::path& path) {
  std::wstring full = fetch_text([&](wchar_t* buffer, DWORD size) {
    return ::GetFullPathNameW(path.c_str(), size, buffer, nullptr);
  });
  if (full.size() < MAX_PATH || full.starts_with(LR"(\\?\)") || full.starts_with(LR"(\\.\)")) {
    return full;
  }
  return full.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

}  // namespace ortune::platform
