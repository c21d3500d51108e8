#include "ortune/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "base/files.h"
#include "base/hash.h"
#include "base/platform/file.h"
#include "base/strings.h"
#include "graph/not_a_model.h"
#include "graph/read.h"
#include "models/bundle_format.h"
#include "models/hub.h"
#include "models/hub_id.h"
#include "models/layout.h"
#include "models/model_files.h"
#include "ortune/error.h"
#include "store/cache_seal.h"
#include "store/file_hashes.h"
#include "store/private_copy.h"

namespace ortune {
namespace {

fs::path real_path(const fs::path& path) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
}

bool lies_in(const fs::path& folder, const fs::path& file) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

/// The Hugging Face cache, git-annex, DVC and Nix keep files by their hash, and link to them.
bool is_in_a_download_store(const fs::path& file) {
  const std::string path = file.generic_string();
  return (file.parent_path().filename() == "blobs" && contains(path, "/models--")) ||
         contains(path, "/.git/annex/objects/") || contains(path, "/.dvc/cache/") ||
         path.starts_with("/nix/store/");
}

/// Rejects links that leave the model's folder. A downloaded model could use one to read any file.
void check_link(const ModelFiles& files, const std::string& file) {
  const fs::path folder = fs::absolute(files.graph).parent_path();
  const fs::path target = real_path(folder / file);
  if (lies_in(real_path(folder), target) || lies_in(real_path(files.graph).parent_path(), target) ||
      is_in_a_download_store(target)) {
    return;
  }
  throw Error(
      ErrorCode::invalid_model, fmt::format("cannot use the weights of `{}`", files.name),
      fmt::format("`{}` is a link to `{}`, outside the model's folder", file, target.string()),
      "if those are its weights, copy them beside the graph, or move the graph to them");
}

/// The size of an external weights file. Throws if it is missing, has fewer than `needed` bytes, or
/// is a link to somewhere outside the model's folder and the known download caches.
std::uint64_t checked_weights_size(const ModelFiles& files, const std::string& file,
                                   std::uint64_t needed) {
  const auto incomplete = [&](std::string cause) {
    return Error(ErrorCode::invalid_model,
                 fmt::format("the weights of `{}` are incomplete", files.name), std::move(cause),
                 files.graph.empty() ? "pass that file's content to Model::from_bytes()"
                                     : "put the whole file beside the graph, under that name");
  };
  const auto size_of = [&](std::string_view content) {
    if (content.size() >= needed) return content.size();
    throw failed_download(files.cannot_read(file), content)
        .value_or(incomplete(
            fmt::format("`{}` has {} bytes, and {} are needed", file, content.size(), needed)));
  };
  const fs::path path = files.graph.parent_path() / file;
  if (files.graph.empty() ? !files.memory.contains(file) : !is_file(path)) {
    throw incomplete(fmt::format("`{}` is missing", file));
  }
  if (files.graph.empty()) return size_of(files.memory.at(file));
  check_link(files, file);
  return size_of(platform::MappedFile(path).content());
}

GraphSummary read_summary(const ModelFiles& files) {
  GraphSummary summary =
      files.graph.empty()
          ? read_graph(files.name, text_of(files.graph_bytes))
          : read_graph(files.graph.string(), platform::MappedFile(files.graph).content());
  for (const auto& [file, needed] : summary.external_sizes) {
    summary.info.bytes += checked_weights_size(files, file, needed);
  }
  return summary;
}

/// The graph and its weights.
std::vector<fs::path> paths_of(const ModelFiles& files, const GraphInfo& info) {
  if (files.graph.empty()) return {};
  std::vector<fs::path> paths{files.graph};
  for (const auto& file : info.external_files) paths.push_back(files.graph.parent_path() / file);
  return paths;
}

using Stamps = std::vector<std::pair<std::uintmax_t, fs::file_time_type>>;

Stamps stamps_of(const std::vector<fs::path>& files) {
  Stamps stamps;
  stamps.reserve(files.size());
  std::error_code ignored;
  for (const fs::path& file : files) {
    stamps.emplace_back(fs::file_size(file, ignored), fs::last_write_time(file, ignored));
  }
  return stamps;
}

[[noreturn]] void throw_changed(const std::string& name) {
  throw Error(ErrorCode::integrity, fmt::format("`{}` has changed since it was opened", name),
              "its graph or its weights have been written over, removed or damaged",
              "run again, or open it again, once nothing is writing to it");
}

}  // namespace

struct Model::Impl {
  /// State shared by all copies of a model, including those with other GraphInfo.
  struct Identity {
    Stamps stamps;  ///< Sizes and times at open. They detect changes until there is a digest.
    std::mutex mutex;
    std::string digest;
  };

  std::shared_ptr<const ModelFiles> files;
  GraphSummary summary;
  std::optional<Head> head;
  GraphInfo without_head;
  std::shared_ptr<Identity> identity = std::make_shared<Identity>();
};

Model ModelAccess::load(ModelFiles files) {
  auto impl = std::make_shared<Model::Impl>();
  impl->summary = read_summary(files);
  const std::vector<fs::path> paths = paths_of(files, impl->summary.info);
  impl->identity->stamps = stamps_of(paths);
  if (!paths.empty() && files.cached.key.empty() && files.digest.empty()) {
    files.digest = check_bundled(files, paths);
  }
  impl->identity->digest = files.cached.key.empty() ? files.digest : files.cached.key;
  if (files.module.empty()) {
    files.module =
        Model::module_name(files.graph.empty() ? "model" : files.graph.filename().string());
  }
  if (std::ranges::count(files.modules, files.module) == 0) files.modules.push_back(files.module);
  impl->files = std::make_shared<const ModelFiles>(std::move(files));
  return Model(std::move(impl));
}

const ModelFiles& ModelAccess::files(const Model& model) { return *model.impl_->files; }
const GraphTraits& ModelAccess::traits(const Model& model) { return model.impl_->summary.traits; }

void ModelAccess::confirm(const Model& model) {
  const ModelFiles& own = files(model);
  if (own.graph.empty() || own.copy) return;
  if (!own.cached.key.empty()) {
    if (!is_intact(own.graph.parent_path())) throw_changed(own.name);
    return;
  }
  const std::vector<fs::path> paths = paths_of(own, model.info());
  const std::string& digest = model.digest();
  if (std::ranges::all_of(paths, is_file) && hash_files(paths) == digest) return;
  forget_hashes(paths, own.memos);
  throw_changed(own.name);
}

Model ModelAccess::private_copy(const Context& context, const Model& model) {
  if (model.path().empty() || files(model).copy || files(model).brief) return model;
  ModelFiles own = files(model);
  std::ignore = model.digest();
  std::vector<std::string> names = graph_files(model);
  if (!own.cached.key.empty()) names.emplace_back(kSeal);
  const auto copy = PrivateCopy::make(context, own.graph.parent_path(), names);
  if (!copy) return model;
  own.graph = copy->folder() / own.graph.filename();
  const auto with_files = [&] {
    auto impl = std::make_shared<Model::Impl>(*model.impl_);
    impl->files = std::make_shared<const ModelFiles>(own);
    return Model(std::move(impl));
  };
  try {
    confirm(with_files());
  } catch (const Error&) {
    confirm(model);  // If the original is damaged too, this drops its cached hash.
    throw;
  }
  own.copy = copy;
  return with_files();
}

std::vector<std::string> ModelAccess::graph_files(const Model& model) {
  std::vector<std::string> names = model.info().external_files;
  names.push_back(model.path().filename().string());
  return names;
}

ModelFiles ModelAccess::side_files(const Model& model) {
  const ModelFiles& from = files(model);
  ModelFiles side{.name = from.name,
                  .commit = from.commit,
                  .module = from.module,
                  .modules = from.modules,
                  .folders = from.folders,
                  .source = from.source,
                  .memos = from.memos,
                  .brief = from.brief};
  for (const auto& [name, content] : from.memory) {
    if (std::ranges::count(model.info().external_files, name) == 0) side.memory[name] = content;
  }
  return side;
}

Model ModelAccess::with_info(const Model& model, GraphInfo info) {
  auto impl = std::make_shared<Model::Impl>(*model.impl_);
  impl->summary.info = std::move(info);
  return Model(std::move(impl));
}

Model ModelAccess::with_head(const Model& model, const std::optional<Head>& head) {
  if (!head && !model.impl_->head) return model;
  auto impl = std::make_shared<Model::Impl>(*model.impl_);
  if (!impl->head) impl->without_head = impl->summary.info;
  impl->summary.info = head ? head->signature(impl->without_head) : impl->without_head;
  impl->head = head;
  return Model(std::move(impl));
}

const std::optional<Head>& ModelAccess::head(const Model& model) { return model.impl_->head; }

Model::Model(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

Model Model::open(const Context& context, std::string_view source, const ModelOptions& options) {
  const auto id = parse_hub_id(source);
  ModelFiles files = id ? find_hub_model(context, *id, options) : find_on_disk(source, options);
  files.memos = Memos(context);
  files.brief = options.brief;
  return ModelAccess::load(std::move(files));
}

std::vector<std::string> Model::list_modules(const Context& context, std::string_view source) {
  if (const auto id = parse_hub_id(source)) return module_names(list_hub_files(context, *id));
  if (is_bundle(source)) return module_names(list_graphs(fs::path(source) / kBundledModel));
  return module_names(is_folder(source) ? list_graphs(source)
                                        : std::vector{fs::path(source).filename().string()});
}

Model Model::from_bytes(std::vector<std::byte> graph, std::map<std::string, std::string> files) {
  return ModelAccess::load(
      {.name = "(memory)", .graph_bytes = std::move(graph), .memory = std::move(files)});
}

const std::string& Model::name() const noexcept { return impl_->files->name; }
const fs::path& Model::path() const noexcept { return impl_->files->graph; }
const std::string& Model::commit() const noexcept { return impl_->files->commit; }
const std::string& Model::module() const noexcept { return impl_->files->module; }
const std::vector<std::string>& Model::modules() const noexcept { return impl_->files->modules; }
const GraphInfo& Model::info() const noexcept { return impl_->summary.info; }

std::vector<fs::path> Model::files() const {
  const ModelFiles& own = *impl_->files;
  std::vector<fs::path> paths = paths_of(own, info());
  std::vector<fs::path> folders = own.folders;
  if (const auto source = own.source_files(false)) folders.push_back(source->folders.front());
  for (const fs::path& folder : folders) {
    for (const std::string& name : side_files_in(folder)) paths.push_back(folder / name);
  }
  if (const fs::path bundle = bundle_around(own); !bundle.empty()) {
    for (const BundledFile& file : BundleManifest::read(bundle).files) {
      paths.push_back(bundle / file.name);
    }
    paths.push_back(bundle / kBundleManifest);
  }
  return paths;
}

const std::string& Model::digest() const {
  Impl::Identity& identity = *impl_->identity;
  const std::scoped_lock lock(identity.mutex);
  if (!identity.digest.empty()) return identity.digest;
  const ModelFiles& own = *impl_->files;
  if (own.graph.empty()) {
    Hasher hasher;
    hasher.add(text_of(own.graph_bytes));
    for (const auto& file : info().external_files) hasher.add(own.memory.at(file));
    return identity.digest = hasher.hex();
  }
  const std::vector<fs::path> paths = paths_of(own, info());
  std::string digest = hash_files(paths, own.memos);
  if (stamps_of(paths) != identity.stamps) throw_changed(own.name);
  return identity.digest = std::move(digest);
}

}  // namespace ortune
