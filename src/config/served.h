#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/model.h"
#include "schema/options.h"

namespace ortune {

/// Those of a served model's name, which is part of URLs.
inline constexpr std::string_view kNameCharacters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";

/// A `[serve.NAME]` table of `ortune.toml`. configured() gives its loading and task options.
struct ServedModel {
  std::string name;
  std::string source;  ///< As for Model::open().
  ModelOptions graph;
  OptionValues queue;  ///< Of BatcherOptions.
};

/// The models that `file` lists, by name. With no file, it reads the one that ORTUNE_CONFIG names,
/// or else the project's. Throws Error (`invalid_config`), with the line of the mistake.
ORTUNE_API std::vector<ServedModel> served_models(const std::filesystem::path& file);

}  // namespace ortune
