#pragma once

// A bundle is a folder with all that a model needs. Model::open() takes one as it does any folder,
// and the model then runs on the bundle's runtimes and plans, with no network.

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
  std::string platform;  ///< Empty: this machine's.
  /// Runtimes and plugins, as for install_runtime(). Empty: those of the plans, and the default.
  std::vector<std::string> runtimes;
  bool cuda_libraries = false;  ///< With a CUDA runtime, also NVIDIA's libraries.
  /// Unset: every plan that is saved for the modules.
  std::optional<std::vector<std::filesystem::path>> plan_files;
  std::string decoder;  ///< As for SpeechModules::open().
};

struct Bundled {
  std::filesystem::path path;
  std::vector<std::string> modules;
  std::vector<Plan> plans;
  std::vector<RuntimeBuild> runtimes;
  std::uint64_t bytes = 0;
};

/// `modules` are of one folder or repository; any others that their task or plans need are added.
/// The folder appears whole or not at all, and nothing may be at `path` but an empty folder.
ORTUNE_API Bundled make_bundle(const Context& context, const std::vector<Model>& modules,
                               const std::filesystem::path& path,
                               const BundleOptions& options = {});

/// Compares every file with the manifest, and looks for files that it does not list.
ORTUNE_API std::vector<FileProblem> verify_bundle(const Context& context,
                                                  const std::filesystem::path& path);

}  // namespace ortune
