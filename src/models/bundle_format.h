#pragma once

// How a bundle is laid out, and how a model in one is found.

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "models/model_files.h"

namespace ortune {

inline constexpr const char* kBundleManifest = "ortune-bundle.json";
inline constexpr const char* kBundledModel = "model";
inline constexpr const char* kBundledSource = "source";  ///< What ModelFiles::source holds.
inline constexpr const char* kBundledPlans = "plans";

struct BundledFile {
  std::string name;
  std::uint64_t size = 0;
  std::string sha256;
  std::string xxh3;  ///< As hash_files() gives it, which is quick enough for every start. Optional.
};

struct BundleManifest {
  /// Throws Error (`invalid_model`) for one that is corrupt or from a newer release.
  static BundleManifest read(const std::filesystem::path& bundle);
  void write(const std::filesystem::path& bundle) const;

  std::string model;  ///< What it was opened as.
  std::string commit;
  std::string graph;  ///< The one to use when none is picked; empty if there is no such one.
  std::string source_model;
  std::string platform;
  std::vector<BundledFile> files;
};

bool is_bundle(const std::filesystem::path& folder);

/// The bundle that a model is in; empty if it is in none.
std::filesystem::path bundle_around(const ModelFiles& files);

/// Throws Error (`integrity`) if the model is in a bundle, and its graph and weights (`graph`) or
/// the side files are not those that were bundled. Returns its digest, if this has shown that.
std::string check_bundled(const ModelFiles& files, const std::vector<std::filesystem::path>& graph);

/// The files of a model given by the path of a graph, a folder or a bundle.
ModelFiles find_on_disk(std::string_view source, const ModelOptions& options);

/// `context`, with the runtimes and plans of the bundle that `model` is in, if it is in one.
Context context_for(const Context& context, const Model& model);

}  // namespace ortune
