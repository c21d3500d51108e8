#include "models/siblings.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/strings.h"
#include "base/suggest.h"
#include "models/hub_id.h"
#include "models/model_files.h"
#include "ortune/error.h"

namespace ortune {

Siblings::Siblings(const Context& context, const Model& model)
    : context_(context), model_(model), on_hub_(parse_hub_id(model.name()).has_value()) {
  const auto add = [this](const std::string& file) {
    if (file.ends_with(".onnx")) files_.push_back(file);
  };
  if (on_hub_) {
    files_ = Model::list_modules(context, model.name());
  } else if (model.path().empty()) {
    for (const auto& [file, content] : ModelAccess::files(model).memory) add(file);
  } else {
    for (const fs::path& file : list_folder(model.path().parent_path())) {
      add(file.filename().string());
    }
  }
  for (const std::string& file : files_) names_.push_back(role_name(file));
}

std::string Siblings::role_name(const std::string& file) {
  return Model::module_name(fs::path(file).filename().string());
}

bool Siblings::has(const std::string& name) const { return std::ranges::count(names_, name) > 0; }

Model Siblings::open(const std::string& name) const {
  const auto found = std::ranges::find(names_, name);
  if (found == names_.end()) {
    throw Error(ErrorCode::not_found, fmt::format("`{}` has no module `{}`", model_.name(), name),
                fmt::format("it has {}", quoted_list(names_)), suggest(name, names_));
  }
  const std::string& file = files_[found - names_.begin()];
  if (on_hub_) return Model::open(context_, model_.name(), {.module = file});
  const ModelFiles& own = ModelAccess::files(model_);
  ModelFiles files{.name = own.name,
                   .module = name,
                   .modules = names_,
                   .folders = own.folders,
                   .memos = own.memos,
                   .brief = own.brief};
  if (own.graph.empty()) {
    const auto bytes = bytes_of(own.memory.at(file));
    files.graph_bytes.assign(bytes.begin(), bytes.end());
    for (const auto& entry : own.memory) {
      if (!entry.first.ends_with(".onnx")) files.memory.insert(entry);
    }
  } else {
    files.graph = own.graph.parent_path() / file;
  }
  return ModelAccess::load(std::move(files));
}

}  // namespace ortune
