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
inline constexpr const char* kBundledSource = "source";  ///< The files of ModelFiles::source.
inline constexpr const char* kBundledPlans = "plans";

struct BundledFile {
  std::string name;
  std::uint64_t size = 0;
  std::string sha256;
  std::string xxh3;  ///< Optional. From hash_files(), which is fast enough to check at every start.
};

struct BundleManifest {
  /// Throws Error (`invalid_model`) for one that is corrupt or from a newer release.
  static BundleManifest read(const std::filesystem::path& bundle);
  void write(const std::filesystem::path& bundle) const;

  std::string model;  ///< The name that the model was opened by.
  std::string commit;
  std::string graph;  ///< The default graph; empty if there is none.
  std::string source_model;
  std::string platform;
  std::vector<BundledFile> files;
};

bool is_bundle(const std::filesystem::path& folder);

/// The bundle that a model is in; empty if it is in none.
std::filesystem::path bundle_around(const ModelFiles& files);

/// If the model is in a bundle, checks its graph and weights (`graph`) and its side files against
/// the manifest, and throws Error (`integrity`) on a mismatch. Returns the model's digest if the
/// check computed it, and otherwise an empty string.
std::string check_bundled(const ModelFiles& files, const std::vector<std::filesystem::path>& graph);

/// The files of a model given by the path of a graph, a folder or a bundle.
ModelFiles find_on_disk(std::string_view source, const ModelOptions& options);

/// `context`, with the runtimes and plans of the bundle that `model` is in, if it is in one.
Context context_for(const Context& context, const Model& model);

}  // namespace ortune
