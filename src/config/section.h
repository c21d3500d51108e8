#pragma once

#include <map>
#include <string>

#include "config/configured.h"

namespace ortune {

/// One table of an `ortune.toml`, or one call of ModelConfig::all() or module().
struct ModelConfig::Section {
  std::string model;   ///< `hf:owner/name` or an absolute path. Empty for every model.
  std::string module;  ///< Empty for every module.
  std::string served;  ///< The name of a `[serve.NAME]` table. Empty for any other.
  ConfigValues values;
  /// Where the section, and each name of a dimension or input, stands in a file.
  std::map<std::string, std::string> places;
  bool any_model = false;  ///< It is from a project's file, which may be about other models.
};

struct ConfigAccess {
  using Section = ModelConfig::Section;

  static void add(ModelConfig& config, Section section) {
    config.sections_.push_back(std::make_shared<const Section>(std::move(section)));
  }
  static const auto& sections(const ModelConfig& config) { return config.sections_; }
};

}  // namespace ortune
