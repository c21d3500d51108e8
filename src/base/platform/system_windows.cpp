#include <fmt/format.h>
#include <malloc.h>
#include <objbase.h>
#include <psapi.h>
#include <shlobj.h>

#include <bit>
#include <cstdlib>
#include <cwchar>

#include "base/platform/library.h"
#include "base/platform/system.h"
#include "base/platform/win32.h"
#include "base/strings.h"

namespace ortune::platform {
namespace {

fs::path user_folder(const char* variable, const KNOWNFOLDERID& id) {
  if (const auto value = get_variable(variable)) return to_path(*value);
  wchar_t* text = nullptr;
  const HRESULT result = ::SHGetKnownFolderPath(id, KF_FLAG_DONT_VERIFY, nullptr, &text);
  const fs::path folder = SUCCEEDED(result) ? text : L"";
  ::CoTaskMemFree(text);
  return folder;
}

MEMORYSTATUSEX memory_status() {
  MEMORYSTATUSEX status{.dwLength = sizeof(status)};
  ::GlobalMemoryStatusEx(&status);
  return status;
}

double seconds_of(FILETIME time) {
  constexpr double kTicksPerSecond = 1e7;
  const std::uint64_t ticks = (std::uint64_t{time.dwHighDateTime} << 32U) | time.dwLowDateTime;
  return static_cast<double>(ticks) / kTicksPerSecond;
}

}  // namespace

std::optional<std::string> raw_variable(const char* name) {
  const std::wstring wide = widen(name);
  // The size that is needed counts the terminator, so it is 0 only for a variable that is unset.
  if (::GetEnvironmentVariableW(wide.c_str(), nullptr, 0) == 0) return std::nullopt;
  return narrow(fetch_text([&](wchar_t* buffer, DWORD size) {
    return ::GetEnvironmentVariableW(wide.c_str(), buffer, size);
  }));
}

std::vector<std::string> all_variables() {
  const std::unique_ptr<wchar_t, decltype(&::FreeEnvironmentStringsW)> block(
      ::GetEnvironmentStringsW(), ::FreeEnvironmentStringsW);
  std::vector<std::string> variables;
  for (const wchar_t* entry = block.get(); block && *entry != L'\0';
       entry += std::wcslen(entry) + 1) {
    variables.push_back(narrow(entry));
  }
  return variables;
}

bool is_same_variable(std::string_view name, std::string_view other) {
  return ascii_lower(name) == ascii_lower(other);
}

void set_variable(const char* name, const char* value) {
  // The C runtime has its own copy of the environment, and takes an empty value for a removal.
  ::_wputenv_s(widen(name).c_str(), widen(value).c_str());
  ::SetEnvironmentVariableW(widen(name).c_str(), widen(value).c_str());
}

void unset_variable(const char* name) {
  ::_wputenv_s(widen(name).c_str(), L"");
  ::SetEnvironmentVariableW(widen(name).c_str(), nullptr);
}

fs::path home_folder() { return user_folder("USERPROFILE", FOLDERID_Profile); }
fs::path cache_folder() { return user_folder("LOCALAPPDATA", FOLDERID_LocalAppData); }

std::string system_version() {
  // GetVersionExW reports no later version than the program's manifest names.
  using GetVersion = LONG(WINAPI*)(OSVERSIONINFOW*);
  const auto get = reinterpret_cast<GetVersion>(system_symbol("ntdll.dll", "RtlGetVersion"));
  OSVERSIONINFOW version{.dwOSVersionInfoSize = sizeof(version)};
  if (get == nullptr || get(&version) != 0) return {};
  return fmt::format("{}.{}.{}", version.dwMajorVersion, version.dwMinorVersion,
                     version.dwBuildNumber);
}

int allowed_processors() {
  DWORD_PTR allowed = 0;
  DWORD_PTR present = 0;
  // The masks cover only one group of 64 processors, so use them only if they exclude some.
  if (::GetProcessAffinityMask(::GetCurrentProcess(), &allowed, &present) && allowed != 0 &&
      allowed != present) {
    return std::popcount(allowed);
  }
  return std::max(1, static_cast<int>(::GetActiveProcessorCount(ALL_PROCESSOR_GROUPS)));
}

std::uint64_t total_memory() { return memory_status().ullTotalPhys; }

std::uint64_t free_memory() {
  // Windows does not overcommit, so the remaining commit limit may be the lower figure.
  const MEMORYSTATUSEX status = memory_status();
  return std::min(status.ullAvailPhys, status.ullAvailPageFile);
}

double process_cpu_seconds() {
  FILETIME created{};
  FILETIME exited{};
  FILETIME kernel{};
  FILETIME user{};
  ::GetProcessTimes(::GetCurrentProcess(), &created, &exited, &kernel, &user);
  return seconds_of(kernel) + seconds_of(user);
}

std::uint64_t peak_memory() {
  PROCESS_MEMORY_COUNTERS counters{};
  ::GetProcessMemoryInfo(::GetCurrentProcess(), &counters, sizeof counters);
  return counters.PeakWorkingSetSize;
}

void reset_peak_memory() {}

void release_free_memory() { ::_heapmin(); }

void prefer_huge_pages(std::span<std::byte> /*memory*/) {}

}  // namespace ortune::platform
