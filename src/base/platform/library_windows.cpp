#include "base/platform/library.h"
#include "base/platform/system.h"
#include "base/platform/win32.h"

namespace ortune::platform {
namespace {

struct Loaded {
  HMODULE library = nullptr;
  std::string failure;
};

std::string explain(DWORD error) {
  // Windows' text for the first blames only the library itself, and the second contains a `%1`.
  if (error == ERROR_MOD_NOT_FOUND) return "it, or a library that it needs, was not found";
  if (error == ERROR_BAD_EXE_FORMAT) {
    return "it, or a library that it needs, is not for this system";
  }
  return windows_error(error).message();
}

/// Searches the program's folder, folders that the program added, and System32. A library's
/// dependencies are first looked for beside it. The current folder and PATH are not searched.
Loaded load(const fs::path& library) {
  const bool bare = !library.has_parent_path();
  const std::wstring name = bare ? library.native() : full_path(library);
  const DWORD flags =
      LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | (bare ? 0 : LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR);
  // A damaged library would otherwise open a dialog.
  DWORD mode = 0;
  ::SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);
  HMODULE loaded = ::LoadLibraryExW(name.c_str(), nullptr, flags);
  const DWORD error = ::GetLastError();
  ::SetThreadErrorMode(mode, nullptr);
  return {.library = loaded, .failure = loaded == nullptr ? explain(error) : ""};
}

void* symbol_of(HMODULE library, const char* name) {
  return library == nullptr ? nullptr : reinterpret_cast<void*>(::GetProcAddress(library, name));
}

fs::path file_of(HMODULE library) {
  if (library == nullptr) return {};
  return fetch_text(
      [&](wchar_t* buffer, DWORD size) { return ::GetModuleFileNameW(library, buffer, size); });
}

}  // namespace

void* load_symbol(const fs::path& library, const char* name) {
  const Loaded loaded = load(fs::absolute(library));
  if (loaded.library == nullptr) throw_load_error(library, loaded.failure);
  return symbol_of(loaded.library, name);
}

void* system_symbol(const char* library, const char* name) {
  return symbol_of(load(to_path(library)).library, name);
}

std::string preload(const fs::path& library) {
  const Loaded loaded = load(library);
  return loaded.library == nullptr ? to_text(library) + ": " + loaded.failure : "";
}

fs::path loaded_library(const std::string& name) {
  return file_of(::GetModuleHandleW(widen(name).c_str()));
}

std::vector<fs::path> user_library_folders() { return path_list("PATH"); }

std::vector<fs::path> system_library_folders() { return {fetch_text(::GetSystemDirectoryW)}; }

fs::path own_binary() {
  static const fs::path path = [] {
    HMODULE self = nullptr;
    ::GetModuleHandleExW(
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
        reinterpret_cast<const wchar_t*>(&file_of), &self);
    std::error_code error;
    const fs::path resolved = fs::canonical(file_of(self), error);
    // Some virtual drives cannot resolve paths.
    return error ? file_of(self) : resolved;
  }();
  return path;
}

}  // namespace ortune::platform
