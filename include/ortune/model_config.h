#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "ortune/export.h"
#include "ortune/model.h"
#include "ortune/session_options.h"

namespace ortune {

/// Options for all of a model's modules, and for single ones: what `ortune.toml` holds.
///
///     const auto config = ModelConfig()
///         .all({.overrides = {.threads = 4}})
///         .module("encoder", {.providers = {"tensorrt:trt_fp16_enable=true", "cuda"}})
///         .module("decoder", {.providers = {"cpu"}});
///     const Session session(context, encoder, config.options_for(context, encoder));
class ORTUNE_API ModelConfig {
 public:
  /// Throws Error (`invalid_config`), with the line of the mistake.
  static ModelConfig load(const std::filesystem::path& file);
  /// The file that ORTUNE_CONFIG names; else the nearest `ortune.toml` from the working folder up,
  /// on top of the one in the model's folder.
  static ModelConfig find(const Model& model);

  /// What `options` sets beats what earlier calls set. A module's own options beat those for all.
  ModelConfig& all(SessionOptions options);
  ModelConfig& module(std::string name, SessionOptions options);

  /// The options for the module that `model` is, under whatever `above` sets. Throws for the name
  /// of a module, dimension or input that the model lacks.
  [[nodiscard]] SessionOptions options_for(const Context& context, const Model& model,
                                           SessionOptions above = {}) const;

 private:
  friend class ConfigReader;

  struct Section {
    std::string module;  ///< Empty for all.
    SessionOptions options;
    /// Where the section, and each name of a dimension or input, stands in a file.
    std::map<std::string, std::string> places;
    bool any_model = false;  ///< It is from a project's file, which may be about other models.
  };

  std::vector<Section> sections_;
};

}  // namespace ortune
