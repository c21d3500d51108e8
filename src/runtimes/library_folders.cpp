#include "runtimes/library_folders.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "base/files.h"
#include "base/platform/library.h"
#include "base/platform/system.h"
#include "base/strings.h"
#include "ortune/error.h"
#include "runtimes/binary/binary.h"
#include "runtimes/flavours.h"
#include "runtimes/lease.h"
#include "runtimes/lock_file.h"
#include "runtimes/python_environments.h"
#include "runtimes/structure.h"

namespace ortune {
namespace {

/// The major version of the CUDA runtime in a folder; 0 unless there is exactly one.
int cuda_beside(const fs::path& folder) {
  const auto has = [&](int major) {
    return is_file(folder / fmt::format("libcudart.so.{}", major)) ||
           is_file(folder / fmt::format("cudart64_{}.dll", major));
  };
  std::vector<int> majors{11, 12, 13, 14};
  std::erase_if(majors, [&](int major) { return !has(major); });
  return majors.size() == 1 ? majors[0] : 0;
}

/// The CUDA version in a package name like `nvidia_cudnn_cu12-9.10.2.21`; 0 unless it is unique.
int cuda_of_package(const std::vector<std::string>& packages, const std::string& name) {
  std::set<int> majors;
  for (const std::string& package : packages) {
    if (!package.starts_with(name + "_cu")) continue;
    majors.insert(parse_integer<int>(package.substr(name.size() + 3, 2)).value_or(0));
  }
  return majors.size() == 1 ? *majors.begin() : 0;
}

class Folders {
 public:
  void add(LibraryFolder folder) {
    std::error_code missing;
    const fs::path real = fs::canonical(folder.path, missing);
    // A toolkit's `stubs` folder has a driver that is only good for linking.
    if (missing || real.filename() == "stubs") return;
    if (const auto [known, is_new] = index_.try_emplace(real, all_.size()); !is_new) {
      all_[known->second].by_loader |= folder.by_loader;
      return;
    }
    if (folder.cuda == 0 && folder.place != "system") folder.cuda = cuda_beside(folder.path);
    all_.push_back(std::move(folder));
  }

  void add_prefix(const fs::path& prefix, const char* place, int cuda = 0) {
    for (const char* part : {"lib64", "lib", "bin/x86_64", "bin/x64", "Library/bin"}) {
      add({.path = prefix / part, .place = place, .cuda = cuda});
    }
    if (platform::name().starts_with("windows")) {
      add({.path = prefix / "bin", .place = place, .cuda = cuda});
    }
  }

  void add_store(const Context& context) {
    for (const Installed& each : list_preferred(context, read_pins(context, platform::name()))) {
      if (each.build.kind() != RuntimeKind::library || each.damage) continue;
      add({.path = each.folder, .place = "store", .cuda = cuda_major_of(each.build.flavour)});
    }
  }

  void add_python(const fs::path& site) {
    const std::vector<std::string> packages = packages_in(site);
    const bool has_torch = is_folder(site / "torch");
    for (const fs::path& package : list_folder(site / "nvidia")) {
      add_prefix(package, has_torch ? "PyTorch's NVIDIA wheels" : "NVIDIA wheels",
                 cuda_of_package(packages, "nvidia_" + package.filename().string()));
    }
    add({.path = site / "torch/lib", .place = "PyTorch"});
    add({.path = site / "tensorrt_libs",
         .place = "NVIDIA wheels",
         .cuda = cuda_of_package(packages, "tensorrt")});
  }

  void add_toolkits() {
    for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CUDNN_PATH", "TENSORRT_ROOT",
                                 "ROCM_PATH", "ASCEND_TOOLKIT_HOME"}) {
      for (const fs::path& prefix : platform::path_list(variable)) add_prefix(prefix, "toolkit");
    }
    for (const char* parent : {"/usr/local", "/opt"}) {
      for (const fs::path& prefix : list_folder(parent)) {
        const std::string name = ascii_lower(prefix.filename().string());
        if (name.starts_with("cuda") || name.starts_with("tensorrt") || name.starts_with("rocm")) {
          add_prefix(prefix, "toolkit");
        }
      }
    }
    add_prefix("/usr/local/Ascend/ascend-toolkit/latest", "toolkit");
  }

  std::vector<LibraryFolder> take() && { return std::move(all_); }

 private:
  std::vector<LibraryFolder> all_;
  std::map<fs::path, std::size_t> index_;
};

}  // namespace

std::vector<LibraryFolder> library_folders(const Context& context) {
  Folders folders;
  folders.add_store(context);
  for (const fs::path& each : platform::user_library_folders()) {
    folders.add({each, "library path", true});
  }
  for (const fs::path& site : site_packages()) folders.add_python(site);
  for (const fs::path& prefix : platform::path_list("CONDA_PREFIX")) {
    folders.add_prefix(prefix, "conda");
  }
  folders.add_toolkits();
  for (const fs::path& each : platform::system_library_folders()) {
    folders.add({each, "system", true});
  }
  return std::move(folders).take();
}

fs::path find_system_runtime(const Context& context) {
  std::vector<fs::path> folders;
  for (const LibraryFolder& each : library_folders(context)) {
    if (each.by_loader || each.place == "conda") folders.push_back(each.path);
  }
  for (const fs::path& site : site_packages()) folders.push_back(site / "onnxruntime/capi");
  for (const fs::path& folder : folders) {
    for (const fs::path& file : list_folder(folder)) {
      if (is_runtime_library(file.filename().string()) && is_library_for(file, platform::name())) {
        return fs::canonical(file);
      }
    }
  }
  throw Error(ErrorCode::not_found, "there is no ONNX Runtime on this system",
              "the library path, conda, the system's folders and Python's packages have none",
              "pass `--from` the path of its library");
}

}  // namespace ortune
