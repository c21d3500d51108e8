#include "runtimes/dependencies.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/files.h"
#include "base/platform/library.h"
#include "base/platform/system.h"
#include "base/strings.h"
#include "runtimes/binary/binary.h"
#include "runtimes/lease.h"

namespace ortune {
namespace {

/// Whether a library needs no search: it comes with the system, or ONNX Runtime loads it itself.
bool is_always_available(const std::string& name) {
  constexpr auto kStems =
      std::to_array<std::string_view>({"c", "dl", "gcc_s", "m", "pthread", "rt", "stdc++", "util"});
  const std::string stem = library_stem(name);
  return std::ranges::count(kStems, stem) > 0 || stem.starts_with("ld-") ||
         stem.starts_with("onnxruntime") || name.starts_with('/') ||
         ascii_lower(name).starts_with("api-ms-");
}

class Search {
 public:
  Search(const Needs& needs, const std::vector<LibraryFolder>& folders)
      : needs_(needs), folders_(folders) {}

  Dependencies run() && {
    const auto binary = needs_.library.empty() ? std::nullopt : read_binary(needs_.library);
    if (binary) found_.cuda = cuda_major_of(*binary);
    if (!needs_.driver.empty()) visit(needs_.driver, {});
    if (binary) visit_needs(needs_.library, *binary);
    // cuDNN asks for the optional ones by name, so they must be loaded before it.
    for (const std::string& stem : needs_.optional) visit_optional(stem);
    for (const std::string& name : needs_.on_use) visit(name, {needs_.library.parent_path()});
    return std::move(found_);
  }

 private:
  [[nodiscard]] bool suits(const LibraryFolder& folder) const {
    return folder.cuda == 0 || found_.cuda == 0 || folder.cuda == found_.cuda;
  }

  static bool is_loadable(const fs::path& file) {
    return is_file(file) && is_library_for(file, platform::name());
  }

  [[nodiscard]] Dependency locate(const std::string& name,
                                  const std::vector<fs::path>& near) const {
    const bool driver = name == needs_.driver || is_nvidia_driver(name);
    if (const fs::path loaded = platform::loaded_library(name); !loaded.empty()) {
      return {name, loaded, "loaded"};
    }
    for (const fs::path& folder : near) {
      if (!driver && is_loadable(folder / name)) {
        return {name, (folder / name).lexically_normal(), place_of(folder)};
      }
    }
    for (const LibraryFolder& folder : folders_) {
      if ((driver ? folder.by_loader : suits(folder)) && is_loadable(folder.path / name)) {
        return {name, folder.path / name, folder.place};
      }
    }
    return {.name = name,
            .other_version = driver ? fs::path() : find_any(library_stem(name), false)};
  }

  [[nodiscard]] std::string place_of(const fs::path& path) const {
    std::error_code ignored;
    for (const LibraryFolder& folder : folders_) {
      if (fs::equivalent(folder.path, path, ignored)) return folder.place;
    }
    return "runtime";
  }

  /// Finds any version of a library. With `suited`, only in folders for the right CUDA version.
  [[nodiscard]] fs::path find_any(const std::string& stem, bool suited) const {
    for (const LibraryFolder& folder : folders_) {
      if (suited && (folder.cuda == 0 || !suits(folder))) continue;
      for (const fs::path& file : list_folder(folder.path)) {
        const std::string name = file.filename().string();
        // NVIDIA ships a `libnvrtc.alt.so.N` beside the one that is asked for.
        const bool versioned =
            is_library_name(name) && !name.ends_with(".so") && !contains(name, ".alt.");
        if (versioned && library_stem(name) == stem && is_loadable(file)) return file;
      }
    }
    return {};
  }

  void visit_optional(const std::string& stem) {
    if (std::ranges::count(seen_, stem, library_stem) > 0) return;
    const fs::path file = find_any(stem, true);
    if (const auto binary = file.empty() ? std::nullopt : read_binary(file)) {
      visit(binary->soname.empty() ? file.filename().string() : binary->soname,
            {file.parent_path()});
    }
  }

  void visit_needs(const fs::path& library, const Binary& binary) {
    constexpr std::string_view kOrigin = "$ORIGIN";
    std::vector<fs::path> near{library.parent_path()};
    for (const std::string& path : binary.run_paths) {
      if (path.starts_with('/')) near.emplace_back(path);
      if (path.starts_with(kOrigin)) {
        near.emplace_back(near[0].string() + path.substr(kOrigin.size()));
      }
    }
    for (const std::string& name : binary.needed) {
      visit(name.substr(name.starts_with('@') ? name.rfind('/') + 1 : 0), near);
    }
  }

  void visit(const std::string& name, const std::vector<fs::path>& near) {
    if (is_always_available(name) || !seen_.insert(name).second) return;
    const Dependency dependency = locate(name, near);
    // A system library or a loaded one already has its dependencies.
    const bool is_complete = dependency.place == "system" || dependency.place == "loaded";
    if (const auto binary =
            dependency.path.empty() || is_complete ? std::nullopt : read_binary(dependency.path)) {
      visit_needs(dependency.path, *binary);
    }
    found_.libraries.push_back(dependency);
  }

  const Needs& needs_;
  const std::vector<LibraryFolder>& folders_;
  std::set<std::string> seen_;
  Dependencies found_;
};

}  // namespace

bool is_nvidia_driver(std::string_view library) {
  const std::string stem = library_stem(library);
  return stem == "cuda" || stem == "nvcuda" || stem == "nvml" || stem.starts_with("nvidia-");
}

Dependencies find_dependencies(const Needs& needs, const std::vector<LibraryFolder>& folders) {
  return Search(needs, folders).run();
}

void preload(const Context& context, const std::vector<Dependency>& libraries) {
  for (const Dependency& library : libraries) {
    if (library.path.empty() || library.place == "loaded") continue;
    if (library.place == "store") hold(context, library.path.parent_path());
    const std::string failure = platform::preload(library.path);
    context.log(LogLevel::debug,
                failure.empty() ? fmt::format("loaded {}", library.path.string()) : failure);
  }
}

}  // namespace ortune
