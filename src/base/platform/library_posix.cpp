#include <dlfcn.h>
#include <fmt/format.h>

#include <system_error>

#include "base/platform/library.h"
#include "ortune/error.h"

#ifdef __linux__
#include <link.h>
#endif

namespace ortune::platform {
namespace {

namespace fs = std::filesystem;

fs::path locate_own_binary() {
  Dl_info info{};
  const auto* address = reinterpret_cast<const void*>(&locate_own_binary);
  std::error_code ignored;
#ifdef __GLIBC__
  // For the program itself dladdr gives argv[0], which need not be a path.
  link_map* map = nullptr;
  ::dladdr1(address, &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP);
  if (map == nullptr || *map->l_name == '\0') return fs::canonical("/proc/self/exe", ignored);
#else
  if (::dladdr(address, &info) == 0) return {};
#endif
  return fs::canonical(info.dli_fname, ignored);
}

}  // namespace

void* load_symbol(const fs::path& library, const char* name) {
  void* handle = ::dlopen(fs::absolute(library).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    throw Error(ErrorCode::runtime, fmt::format("cannot load `{}`", library.string()), ::dlerror(),
                "use a build for this system; if it is in the store, delete its folder to have it "
                "fetched again");
  }
  return ::dlsym(handle, name);
}

fs::path own_binary() {
  static const fs::path path = locate_own_binary();
  return path;
}

}  // namespace ortune::platform
