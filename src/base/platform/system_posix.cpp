#include <pwd.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <limits>
#include <thread>

#include "base/platform/common.h"
#include "base/platform/system.h"

#ifdef __GLIBC__
#include <gnu/libc-version.h>
#include <malloc.h>
#endif
#ifdef __APPLE__
#include <crt_externs.h>
#include <mach/mach.h>
#include <malloc/malloc.h>
#include <sys/sysctl.h>
#endif

namespace ortune::platform {
namespace {

/// From a file of Linux with lines like `Key: 12 kB`.
std::optional<std::uint64_t> bytes_listed(const char* path, std::string_view wanted) {
  std::ifstream file(path);
  for (std::string key; file >> key;
       file.ignore(std::numeric_limits<std::streamsize>::max(), '\n')) {
    if (std::uint64_t kilobytes = 0; key == wanted && file >> kilobytes) return kilobytes * 1024;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> raw_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) return std::nullopt;
  return value;
}

std::vector<std::string> all_variables() {
#ifdef __APPLE__
  char** entry = *_NSGetEnviron();
#else
  char** entry = environ;
#endif
  std::vector<std::string> variables;
  for (; entry != nullptr && *entry != nullptr; ++entry) variables.emplace_back(*entry);
  return variables;
}

bool is_same_variable(std::string_view name, std::string_view other) { return name == other; }

void set_variable(const char* name, const char* value) { ::setenv(name, value, 1); }

void unset_variable(const char* name) { ::unsetenv(name); }

std::filesystem::path home_folder() {
  if (const auto home = get_variable("HOME")) return *home;
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer{};
  ::getpwuid_r(::getuid(), &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? found->pw_dir : "";
}

std::filesystem::path cache_folder() {
#ifdef __APPLE__
  constexpr const char* kUnderHome = "Library/Caches";
#else
  constexpr const char* kUnderHome = ".cache";
  if (const auto cache = get_variable("XDG_CACHE_HOME")) return *cache;
#endif
  const std::filesystem::path home = home_folder();
  return home.empty() ? home : home / kUnderHome;
}

std::string system_version() {
#ifdef __GLIBC__
  return ::gnu_get_libc_version();
#elif defined(__APPLE__)
  std::array<char, 64> text{};
  std::size_t size = text.size() - 1;
  ::sysctlbyname("kern.osproductversion", text.data(), &size, nullptr, 0);
  return text.data();
#else
  return {};
#endif
}

int allowed_processors() {
#ifdef __linux__
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

std::uint64_t total_memory() {
  return static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
}

std::uint64_t free_memory() {
#ifdef __APPLE__
  static const host_t host = ::mach_host_self();
  vm_statistics64_data_t pages{};
  mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
  if (::host_statistics64(host, HOST_VM_INFO64, reinterpret_cast<host_info64_t>(&pages), &count) ==
      KERN_SUCCESS) {
    // Pages that were read ahead count both as free and as backed by files.
    const std::uint64_t available = std::uint64_t{pages.free_count} + pages.external_page_count +
                                    pages.purgeable_count - pages.speculative_count;
    return available * vm_kernel_page_size;
  }
#else
  if (const auto bytes = bytes_listed("/proc/meminfo", "MemAvailable:")) return *bytes;
#endif
  // Without such a figure, half of the memory is a cautious guess.
  return total_memory() / 2;
}

double process_cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

std::uint64_t peak_memory() {
  // Linux's rusage would include the peak of the process that spawned this one.
  if (const auto bytes = bytes_listed("/proc/self/status", "VmHWM:")) return *bytes;
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
  return static_cast<std::uint64_t>(usage.ru_maxrss);
#else
  return static_cast<std::uint64_t>(usage.ru_maxrss) * 1024;
#endif
}

void reset_peak_memory() { std::ofstream("/proc/self/clear_refs") << 5; }

void release_free_memory() {
#ifdef __GLIBC__
  ::malloc_trim(0);
#elif defined(__APPLE__)
  ::malloc_zone_pressure_relief(nullptr, 0);
#endif
}

void prefer_huge_pages([[maybe_unused]] std::span<std::byte> memory) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t kHugePage = std::size_t{2} << 20U;
  void* start = memory.data();
  std::size_t size = memory.size();
  if (std::align(kHugePage, kHugePage, start, size) != nullptr) {
    madvise(start, size / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
#endif
}

}  // namespace ortune::platform
