#pragma once

// A bundle is a folder that holds a model with its runtimes and plans. Open it with Model::open()
// like any other folder. The model then runs without a network connection.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ortune/context.h"
#include "ortune/export.h"
#include "ortune/model.h"
#include "ortune/plan.h"
#include "ortune/runtime_store.h"

namespace ortune {

struct BundleOptions {
  std::string platform;  ///< Defaults to this machine's platform.
  /// Runtimes and plugins, named as for install_runtime(). If empty, the bundle gets the default
  /// runtime and those that the plans use.
  std::vector<std::string> runtimes;
  bool cuda_libraries = false;  ///< Also bundle NVIDIA's libraries for a CUDA runtime.
  /// If unset, the bundle gets every saved plan of the modules.
  std::optional<std::vector<std::filesystem::path>> plan_files;
  std::string decoder;  ///< As for SpeechModules::open().
  std::string vad;      ///< As in TranscribeOptions.
};

struct Bundled {
  std::filesystem::path path;
  std::vector<std::string> modules;
  std::vector<Plan> plans;
  std::vector<RuntimeBuild> runtimes;
  std::uint64_t bytes = 0;
};

/// Writes a bundle of `modules`, which must come from one folder or repository. Other modules that
/// their task or plans need are added. `path` must be absent or an empty folder, and the bundle
/// appears there atomically.
ORTUNE_API Bundled make_bundle(const Context& context, const std::vector<Model>& modules,
                               const std::filesystem::path& path,
                               const BundleOptions& options = {});

/// Compares every file with the manifest, and looks for files that it does not list.
ORTUNE_API std::vector<FileProblem> verify_bundle(const Context& context,
                                                  const std::filesystem::path& path);

}  // namespace ortune
