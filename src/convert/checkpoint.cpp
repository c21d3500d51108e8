#include "convert/checkpoint.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/files.h"
#include "base/platform/file.h"
#include "graph/not_a_model.h"
#include "models/layout.h"
#include "models/side_files.h"
#include "ortune/error.h"
#include "store/private_copy.h"

namespace ortune {
namespace {

/// What transformers or ortune read, beyond the lists in layout.h.
constexpr std::array kOtherSettings = {
    kGenerationFile,   "adapter_config.json", "bpe.codes",  "merges.txt",
    "normalizer.json", "ortune.toml",         "vocab.json", "vocab.txt"};

/// A training run's folder also has data and logs, which must not end up in the export.
bool is_setting(const fs::path& file) {
  const std::string name = file.filename().string();
  const auto in = [&](const auto& list) { return std::ranges::count(list, name) > 0; };
  const bool is_sentencepiece = name.ends_with(".model") || name.ends_with(".spm");
  return in(kModelFiles) || in(kSentenceFiles) || in(kOtherSettings) || is_sentencepiece ||
         (name.starts_with("sentence_") && name.ends_with("_config.json")) ||
         (file.has_parent_path() && name.ends_with(".json")) || is_notice(file.generic_string());
}

bool is_weights(const fs::path& file) {
  return file.extension() == ".safetensors" || file.extension() == ".bin";
}

/// The root, and the folders of the sentence-transformers modules.
std::set<fs::path> module_folders(const fs::path& view) {
  std::set<fs::path> folders{""};
  for (const std::string& file : module_files(view)) {
    folders.insert(fs::path(file).lexically_normal().parent_path());
  }
  return folders;
}

std::optional<HubId> hub_id_of(std::string_view source) {
  std::error_code ignored;
  const bool is_bare =
      !fs::exists(source, ignored) && is_repository_id(source.substr(0, source.find('@')));
  auto id = parse_hub_id((is_bare ? "hf:" : "") + std::string(source));
  if (id && !id->source.empty()) {
    throw Error(ErrorCode::invalid_argument, fmt::format("cannot convert `{}`", source),
                "it names an export and its source", "pass the source alone: " + id->source);
  }
  return id;
}

}  // namespace

Checkpoint::Checkpoint(const Context& context, std::string_view source)
    : context_(context), client_(context), name_(source) {
  if (const auto id = hub_id_of(source)) {
    name_ = id->name();
    root_ = snapshot_.emplace(context, client_, *id).folder();
  } else if (is_folder(source)) {
    root_ = fs::absolute(source);
  } else {
    const bool exists = is_file(source);
    throw Error(exists ? ErrorCode::invalid_argument : ErrorCode::not_found,
                fmt::format("cannot convert `{}`", name_),
                exists ? "it is a single file" : "there is no such folder",
                "pass the folder that has its `config.json`, or `hf:owner/name`");
  }
  if (has("config.json") || has("modules.json")) return;
  require_cached("config.json");
  throw Error(ErrorCode::invalid_model, fmt::format("cannot convert `{}`", name_),
              "it has no `config.json`, so it is not a model of transformers, "
              "sentence-transformers or timm",
              "use its maker's exporter, such as `yolo export` or `torch.onnx.export`");
}

std::vector<std::string> Checkpoint::files_in(const fs::path& folder) const {
  std::vector<std::string> files;
  if (snapshot_) {
    for (const auto& [file, entry] : snapshot_->listing().files) {
      if (fs::path(file).parent_path() == folder) files.push_back(file);
    }
    return files;
  }
  for (const fs::path& file : list_folder(root_ / folder)) {
    if (is_file(file)) files.push_back((folder / file.filename()).generic_string());
  }
  return files;
}

bool Checkpoint::has(const fs::path& file) const {
  return snapshot_ ? snapshot_->listing().files.contains(file.generic_string())
                   : is_file(root_ / file);
}

void Checkpoint::require_cached(const std::string& file) const {
  if (!snapshot_ || !snapshot_->may_exist_uncached(file)) return;
  throw Error(ErrorCode::network, fmt::format("cannot fetch `{}`", name_), not_cached(file),
              "run once online");
}

void Checkpoint::link(const fs::path& file, const fs::path& view) {
  if (is_file(view / file)) return;
  if (snapshot_) snapshot_->fetch(file.generic_string());
  const std::string message = ModelFiles{.name = name_}.cannot_read(file.generic_string());
  // A card may well start with HTML, and a vocabulary with `<pad>`.
  if (is_weights(file)) {
    if (auto failed = failed_download(message, platform::MappedFile(root_ / file).content())) {
      throw std::move(*failed);
    }
  }
  make_folder((view / file).parent_path());
  std::error_code no_links;
  fs::create_symlink(root_ / file, view / file, no_links);
  if (no_links) copy_files(context_, root_, {file.generic_string()}, view);
}

void Checkpoint::link_settings(const fs::path& view, bool with_code) {
  require_cached("modules.json");
  if (has("modules.json")) {
    for (const char* file : kSentenceFiles) require_cached(file);
    link("modules.json", view);
  }
  for (const fs::path& folder : module_folders(view)) {
    for (const std::string& file : files_in(folder)) {
      if (is_setting(file) || (with_code && file.ends_with(".py"))) link(file, view);
    }
  }
}

bool Checkpoint::link_weights_in(const fs::path& folder, const fs::path& view) {
  for (const std::string name : {"model.safetensors", "pytorch_model.bin"}) {
    if (has(folder / name)) {
      link(folder / name, view);
      return true;
    }
    const std::string index = (folder / (name + ".index.json")).generic_string();
    if (!has(index)) continue;
    link(index, view);
    with_side_file(ModelFiles{.name = name_, .folders = {view}}, index, [&](const Json& content) {
      for (const std::string shard : content.at("weight_map")) {
        if (!is_contained_path(shard) || !is_weights(shard) || !has(folder / shard)) {
          reject_json(fmt::format("it lists `{}`, which is not among its weights", shard));
        }
        link(folder / shard, view);
      }
    });
    return true;
  }
  return false;
}

void Checkpoint::link_weights(const fs::path& view) {
  bool any = false;
  for (const fs::path& folder : module_folders(view)) any |= link_weights_in(folder, view);
  if (!any) {
    require_cached("model.safetensors");
    throw Error(ErrorCode::not_found, fmt::format("cannot convert `{}`", name_),
                "it has neither `model.safetensors` nor `pytorch_model.bin`",
                "pass the PyTorch model; one that has ONNX files needs no conversion");
  }
  if (snapshot_) snapshot_->pin();
}

}  // namespace ortune
