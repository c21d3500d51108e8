#include "base/platform/system.h"

#include <utility>

#include "base/platform/common.h"
#include "base/strings.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace ortune::platform {

std::optional<std::string> get_variable(const char* name) {
  auto value = raw_variable(name);
  if (value && value->empty()) return std::nullopt;
  return value;
}

bool has_variable(const char* name) { return raw_variable(name).has_value(); }

std::vector<fs::path> path_list(const char* name) {
  const bool windows = platform::name().starts_with("windows");
  std::vector<fs::path> folders;
  for (std::string& entry : split(get_variable(name).value_or(""), windows ? ';' : ':')) {
    // Windows allows quotes around an entry, and none in a file's name.
    if (windows) std::erase(entry, '"');
    fs::path folder = to_path(entry);
    if (folder.is_absolute()) folders.push_back(std::move(folder));
  }
  return folders;
}

bool has_avx_vnni() {
#ifdef __x86_64__
  unsigned eax = 0;
  unsigned unused = 0;
  return __get_cpuid_count(7, 1, &eax, &unused, &unused, &unused) != 0 && (eax & (1U << 4U)) != 0;
#else
  return false;
#endif
}

std::string_view name() {
#if defined(__linux__) && defined(__x86_64__)
  return "linux-x64";
#elif defined(__linux__) && defined(__aarch64__)
  return "linux-arm64";
#elif defined(__APPLE__) && defined(__aarch64__)
  return "macos-arm64";
#elif defined(__APPLE__)
  return "macos-x64";
#elif defined(_WIN32) && defined(__aarch64__)
  return "windows-arm64";
#elif defined(_WIN64)
  return "windows-x64";
#else
  return "unknown";
#endif
}

}  // namespace ortune::platform
