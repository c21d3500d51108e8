#include <dlfcn.h>
#include <fnmatch.h>

#include <fstream>
#include <system_error>

#include "base/files.h"
#include "base/platform/common.h"
#include "base/platform/library.h"
#include "base/platform/system.h"
#include "base/strings.h"

#ifdef __APPLE__
#include <mach-o/dyld.h>
#else
#include <link.h>
#endif

namespace ortune::platform {
namespace {

void* open_lazily(const fs::path& library) {
  constexpr int kFlags = RTLD_LAZY | RTLD_LOCAL;
#ifdef __APPLE__
  // For a bare name, macOS's loader would also search the current folder.
  if (!library.has_parent_path()) {
    for (const auto& folders : {user_library_folders(), system_library_folders()}) {
      for (const fs::path& folder : folders) {
        if (void* handle = ::dlopen((folder / library).c_str(), kFlags)) return handle;
      }
    }
    return nullptr;
  }
#endif
  return ::dlopen(library.c_str(), kFlags);
}

/// Adds the folders of one of the loader's configuration files, and of those it includes.
void read_loader_configuration(const fs::path& path, int depth, std::vector<fs::path>& folders) {
  std::ifstream file(path);
  for (std::string line; depth < 4 && std::getline(file, line);) {
    const std::string_view entry = trim(std::string_view(line).substr(0, line.find('#')));
    if (entry.starts_with('/')) folders.emplace_back(entry);
    if (!entry.starts_with("include ")) continue;
    const fs::path pattern = path.parent_path() / trim(entry.substr(entry.find(' ')));
    for (const fs::path& included : list_folder(pattern.parent_path())) {
      if (::fnmatch(pattern.c_str(), included.c_str(), 0) != 0) continue;
      read_loader_configuration(included, depth + 1, folders);
    }
  }
}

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
  if (handle == nullptr) throw_load_error(library, ::dlerror());
  return ::dlsym(handle, name);
}

void* system_symbol(const char* library, const char* name) {
  void* handle = open_lazily(library);
  return handle == nullptr ? nullptr : ::dlsym(handle, name);
}

std::string preload(const fs::path& library) {
  return open_lazily(library) == nullptr ? ::dlerror() : "";
}

fs::path loaded_library(const std::string& name) {
#ifdef __APPLE__
  for (std::uint32_t index = 0; const char* image = ::_dyld_get_image_name(index); ++index) {
    const fs::path path = image;
    // The name may be that of a link beside the file. The system's own libraries have no file.
    std::error_code ignored;
    if (path.filename() == name || fs::equivalent(path.parent_path() / name, path, ignored)) {
      return path;
    }
  }
  return {};
#else
  void* handle = ::dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NOLOAD);
  if (handle == nullptr) return {};
  fs::path path = name;
  link_map* map = nullptr;
  if (::dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0) path = map->l_name;
  ::dlclose(handle);
  return path;
#endif
}

std::vector<fs::path> user_library_folders() {
#ifdef __APPLE__
  return path_list("DYLD_LIBRARY_PATH");
#else
  return path_list("LD_LIBRARY_PATH");
#endif
}

std::vector<fs::path> system_library_folders() {
  std::vector<fs::path> folders;
  read_loader_configuration("/etc/ld.so.conf", 0, folders);
  // The last three are where NixOS and WSL keep the GPU's driver, and Homebrew its libraries.
  folders.insert(folders.end(),
                 {"/lib64", "/usr/lib64", "/lib", "/usr/lib", "/usr/local/lib",
                  "/run/opengl-driver/lib", "/usr/lib/wsl/lib", "/opt/homebrew/lib"});
  return folders;
}

fs::path own_binary() {
  static const fs::path path = locate_own_binary();
  return path;
}

}  // namespace ortune::platform
