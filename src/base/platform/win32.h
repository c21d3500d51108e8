#pragma once

// Helpers shared by the Windows sources, which need Windows 10 or later.

#include <windows.h>

#include <memory>
#include <string>
#include <string_view>
#include <system_error>

#include "base/platform/common.h"
#include "base/platform/file.h"

namespace ortune::platform {

struct CloseWindowsHandle {
  void operator()(HANDLE handle) const { ::CloseHandle(handle); }
};
using Handle = std::unique_ptr<void, CloseWindowsHandle>;

/// Takes ownership of a handle. Both NULL and INVALID_HANDLE_VALUE give a null Handle.
inline Handle own(HANDLE handle) {
  return Handle(handle == INVALID_HANDLE_VALUE ? nullptr : handle);
}

/// Wraps a handle in a C runtime file descriptor.
File to_file(Handle handle, const fs::path& name);

/// Convert between UTF-8 and UTF-16. Invalid sequences become U+FFFD.
std::wstring widen(std::string_view text);
std::string narrow(std::wstring_view text);

/// Compares equal to the matching std::errc, and has its message in UTF-8.
std::error_code windows_error(DWORD code = ::GetLastError());

/// The absolute path with backslashes, and with the `\\?\` prefix if it exceeds MAX_PATH.
std::wstring full_path(const fs::path& path);

/// Calls `fill(buffer, size)` with a growing buffer until the text fits. As usual on Windows,
/// `fill` returns the length, at least `size` if the buffer is too small, or 0 on failure.
template <class Fill>
std::wstring fetch_text(const Fill& fill) {
  for (std::wstring text(MAX_PATH, L'\0');; text.resize(text.size() * 2)) {
    const DWORD length = fill(text.data(), static_cast<DWORD>(text.size()));
    if (length < text.size()) return text.substr(0, length);
  }
}

}  // namespace ortune::platform
