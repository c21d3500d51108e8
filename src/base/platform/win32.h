#pragma once

// What the Windows files share with each other. They need Windows 10 or later.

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

/// Null for either of the two values by which Windows reports a failure.
inline Handle own(HANDLE handle) {
  return Handle(handle == INVALID_HANDLE_VALUE ? nullptr : handle);
}

/// Puts a handle under a descriptor of the C runtime.
File to_file(Handle handle, const fs::path& name);

/// Between UTF-8 and UTF-16. What is not valid becomes U+FFFD.
std::wstring widen(std::string_view text);
std::string narrow(std::wstring_view text);

/// Compares equal to the matching std::errc, and has its message in UTF-8.
std::error_code windows_error(DWORD code = ::GetLastError());

/// The absolute path with backslashes, in the form that lifts the limit on length if it needs that.
std::wstring full_path(const fs::path& path);

/// The text that `fill(buffer, size)` gives. It follows Windows' convention: it returns the length,
/// or at least `size` if that is too small, or 0 on failure.
template <class Fill>
std::wstring fetch_text(const Fill& fill) {
  for (std::wstring text(MAX_PATH, L'\0');; text.resize(text.size() * 2)) {
    const DWORD length = fill(text.data(), static_cast<DWORD>(text.size()));
    if (length < text.size()) return text.substr(0, length);
  }
}

}  // namespace ortune::platform
