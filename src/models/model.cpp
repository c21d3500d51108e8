#include "ortune/model.h"

#include <algorithm>
#include <mutex>

#include "base/files.h"
#include "base/hash.h"
#include "base/platform/file.h"
#include "base/strings.h"
#include "graph/read.h"
#include "models/bundle_format.h"
#include "models/external_weights.h"
#include "models/hub.h"
#include "models/hub_id.h"
#include "models/layout.h"
#include "models/model_files.h"

namespace ortune {
namespace {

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

using Stamps = std::vector<std::pair<std::uintmax_t, fs::file_time_type>>;

Stamps stamps_of(const fs::path& graph, const std::vector<std::string>& external_files) {
  std::vector<fs::path> files{graph};
  for (const std::string& file : external_files) files.push_back(graph.parent_path() / file);
  Stamps stamps;
  stamps.reserve(files.size());
  std::error_code ignored;
  for (const fs::path& file : files) {
    stamps.emplace_back(fs::file_size(file, ignored), fs::last_write_time(file, ignored));
  }
  return stamps;
}

/// Reading a large model takes longer than a query, so its hash is kept while its files are as is.
std::string digest_on_disk(const ModelFiles& files, const GraphInfo& info) {
  constexpr std::uint64_t kWorthKeeping = 4'000'000;
  std::vector<fs::path> paths{files.graph};
  for (const auto& file : info.external_files) paths.push_back(files.graph.parent_path() / file);
  const auto key_now = [&] {
    Hasher key;
    for (const fs::path& path : paths) {
      const std::string stamp = platform::change_stamp(path);
      if (stamp.empty()) return std::string();
      key.add(fs::absolute(path).string()).add(stamp);
    }
    return key.hex();
  };
  const std::string key = info.bytes < kWorthKeeping ? "" : key_now();
  if (const auto memo = key.empty() ? std::nullopt : files.memos.find(key)) {
    return std::string(memo->content);
  }
  Hasher hasher;
  for (const fs::path& path : paths) hasher.add_file(path);
  if (!key.empty() && key == key_now()) files.memos.keep(key, hasher.hex());
  return hasher.hex();
}

}  // namespace

struct Model::Impl {
  Stamps stamps;
  std::shared_ptr<const ModelFiles> files;
  GraphSummary summary;
  std::mutex mutex;
  std::string digest;
};

Model ModelAccess::load(ModelFiles files) {
  auto impl = std::make_shared<Model::Impl>();
  impl->summary = read_summary(files);
  impl->stamps = stamps_of(files.graph, impl->summary.info.external_files);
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

bool ModelAccess::is_unchanged(const Model& model) {
  return model.impl_->stamps == stamps_of(model.path(), model.info().external_files);
}

Model ModelAccess::with_info(const Model& model, GraphInfo info) {
  auto impl = std::make_shared<Model::Impl>();
  impl->files = model.impl_->files;
  impl->stamps = model.impl_->stamps;
  impl->summary = model.impl_->summary;
  impl->summary.info = std::move(info);
  return Model(std::move(impl));
}

Model::Model(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

Model Model::open(const Context& context, std::string_view source, const ModelOptions& options) {
  const auto id = parse_hub_id(source);
  ModelFiles files = id ? find_hub_model(context, *id, options) : find_on_disk(source, options);
  files.memos = Memos(context);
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

const std::string& Model::digest() const {
  const std::scoped_lock lock(impl_->mutex);
  if (!impl_->digest.empty()) return impl_->digest;
  const ModelFiles& files = *impl_->files;
  if (!files.cached.key.empty()) return files.cached.key;
  if (!files.graph.empty()) return impl_->digest = digest_on_disk(files, info());
  Hasher hasher;
  hasher.add(text_of(files.graph_bytes));
  for (const auto& file : info().external_files) hasher.add(files.memory.at(file));
  return impl_->digest = hasher.hex();
}

}  // namespace ortune
