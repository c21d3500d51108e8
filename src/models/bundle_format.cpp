#include "models/bundle_format.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "base/files.h"
#include "base/hash.h"
#include "base/named.h"
#include "base/worker_client.h"
#include "models/layout.h"
#include "ortune/error.h"
#include "store/file_hashes.h"
#include "store/requests.h"

namespace ortune {

// NOLINTNEXTLINE(misc-const-correctness): in the macro.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(BundledFile, name, size, sha256, xxh3)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BundleManifest, model, commit, graph, source_model, platform,
                                   files)

namespace {

constexpr int kBundleFormat = 1;

[[noreturn]] void throw_damaged(const fs::path& bundle, std::string cause) {
  throw Error(ErrorCode::integrity, fmt::format("the bundle `{}` is damaged", bundle.string()),
              std::move(cause),
              "copy the whole folder again; `ortune bundle --verify` checks every file");
}

/// Whether `file`, whose XXH3 is `hash`, is the one that the manifest lists. Older manifests have
/// only a SHA-256, which is slow and needs the worker, so a match is remembered by `hash`.
bool matches_manifest(const fs::path& file, const std::string& hash, const BundledFile& listed,
                      const Memos& memos, std::optional<WorkerClient>& worker) {
  if (!listed.xxh3.empty()) return hash == listed.xxh3;
  const std::string key = Hasher().add("sha256").add(hash).add(listed.sha256).hex();
  if (memos.find(key)) return true;
  WorkerClient& client = worker ? *worker : worker.emplace(Context(ContextOptions()));
  if (client.call(kHashFile, fs::absolute(file).string()) != listed.sha256) return false;
  memos.keep(key, listed.sha256);
  return true;
}

/// Checks that every file is present, because a missing side file would silently change results.
void check_sizes(const fs::path& bundle, const BundleManifest& manifest) {
  for (const BundledFile& file : manifest.files) {
    std::error_code error;
    const std::uint64_t size = fs::file_size(bundle / file.name, error);
    if (!error && size == file.size) continue;
    throw_damaged(bundle,
                  error ? fmt::format("`{}` cannot be read: {}", file.name, error.message())
                        : fmt::format("`{}` has {} bytes, not {}", file.name, size, file.size));
  }
}

}  // namespace

BundleManifest BundleManifest::read(const fs::path& bundle) {
  const auto unusable = [&](const std::string& cause, const char* hint) {
    return Error(ErrorCode::invalid_model,
                 fmt::format("cannot read the bundle `{}`", bundle.string()), cause, hint);
  };
  if (!is_bundle(bundle)) {
    throw unusable(fmt::format("it has no `{}`", kBundleManifest),
                   "pass a folder that `ortune bundle` made");
  }
  try {
    const Json json = parse_json(read_text_file(bundle / kBundleManifest));
    if (const Json& format = json.at("ortune_bundle"); format != kBundleFormat) {
      throw unusable(fmt::format("its format is {}, and this release reads {}", dump_json(format),
                                 kBundleFormat),
                     "upgrade ortune, or make the bundle again");
    }
    BundleManifest manifest = json;
    for (const BundledFile& file : manifest.files) {
      if (!is_contained_path(file.name)) reject_json("it lists a file outside its folder");
    }
    return manifest;
  } catch (const Json::exception& error) {
    throw unusable(fmt::format("in `{}`: {}", kBundleManifest, explain(error)),
                   "copy the whole folder again");
  }
}

void BundleManifest::write(const fs::path& bundle) const {
  Json json = *this;
  json["ortune_bundle"] = kBundleFormat;
  write_file(bundle / kBundleManifest, dump_json(json, 2) + '\n');
}

bool is_bundle(const fs::path& folder) { return is_file(folder / kBundleManifest); }

fs::path bundle_around(const ModelFiles& files) {
  if (files.folders.empty()) return {};
  fs::path root = files.folders.back().lexically_normal();
  if (!root.has_filename()) root = root.parent_path();
  return root.filename() == kBundledModel && is_bundle(root.parent_path()) ? root.parent_path()
                                                                           : fs::path();
}

std::string check_bundled(const ModelFiles& files, const std::vector<fs::path>& graph) {
  const fs::path bundle = bundle_around(files);
  if (bundle.empty()) return {};
  const BundleManifest manifest = BundleManifest::read(bundle);
  std::optional<WorkerClient> worker;
  const auto check = [&](const fs::path& file) -> std::string {
    const std::string name = file.lexically_normal().lexically_relative(bundle).generic_string();
    const BundledFile* listed = find_named(manifest.files, name);
    if (listed == nullptr) return {};
    std::string hash = hash_files({file}, files.memos);
    if (matches_manifest(file, hash, *listed, files.memos, worker)) return hash;
    throw_damaged(bundle, fmt::format("`{}` does not have the content that was bundled", name));
  };
  std::vector<fs::path> folders = files.folders;
  folders.push_back(bundle / kBundledSource);
  for (const fs::path& folder : folders) {
    for (const std::string& name : side_files_in(folder)) check(folder / name);
  }
  std::ranges::for_each(list_folder(bundle / kBundledPlans), check);
  if (graph.size() == 1) return check(graph[0]);
  std::ranges::for_each(graph, check);
  return {};
}

ModelFiles find_on_disk(std::string_view source, const ModelOptions& options) {
  const bool whole = !source.empty() && is_bundle(source);
  ModelFiles files = whole ? ModelFiles() : find_local_model(source, options);
  const fs::path bundle = whole ? fs::absolute(source) : bundle_around(files);
  if (bundle.empty()) return files;

  const BundleManifest manifest = BundleManifest::read(bundle);
  check_sizes(bundle, manifest);
  if (whole) {
    const bool picked = !options.file.empty() || !options.module.empty();
    files = find_local_model((bundle / kBundledModel).string(),
                             picked ? options : ModelOptions{.file = manifest.graph});
    files.name = source;
  }
  if (!manifest.source_model.empty()) {
    files.source = {.name = manifest.source_model, .folder = bundle / kBundledSource};
  }
  return files;
}

Context context_for(const Context& context, const Model& model) {
  const fs::path bundle = bundle_around(ModelAccess::files(model));
  if (bundle.empty() || bundle == context.options().bundle) return context;
  ContextOptions options = context.options();
  options.bundle = bundle;
  // Forward to the original context, so that its callbacks still get one call at a time.
  if (options.log) {
    options.log = [context](LogLevel level, std::string_view text) { context.log(level, text); };
  }
  if (options.progress) {
    options.progress = [context](const Progress& progress) { context.report(progress); };
  }
  return Context(std::move(options));
}

}  // namespace ortune
