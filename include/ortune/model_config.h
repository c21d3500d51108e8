#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "ortune/detector.h"
#include "ortune/export.h"
#include "ortune/image_embedder.h"
#include "ortune/model.h"
#include "ortune/session_options.h"

namespace ortune {

struct ClassifyOptions;
struct EmbedOptions;
struct RerankOptions;
struct TextClassifyOptions;
struct TranscribeOptions;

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
  /// Reads the file that ORTUNE_CONFIG names. Without that variable, it reads the `ortune.toml` in
  /// the model's folder, overridden by the nearest one in or above the working folder.
  static ModelConfig find(const Model& model);

  /// Later calls override earlier ones, and a module's options override those for all modules.
  ModelConfig& all(const SessionOptions& options);
  ModelConfig& module(std::string name, const SessionOptions& options);

  /// The options for the module that `model` is. A member of `above` wins unless it has its default
  /// value. Throws for the name of a module, dimension or input that the model lacks.
  [[nodiscard]] SessionOptions options_for(const Context& context, const Model& model,
                                           const SessionOptions& above = {}) const;

  // The same for the options of a task.
  [[nodiscard]] EmbedOptions task_options_for(const Context& context, const Model& model,
                                              const EmbedOptions& above) const;
  [[nodiscard]] RerankOptions task_options_for(const Context& context, const Model& model,
                                               const RerankOptions& above) const;
  [[nodiscard]] ClassifyOptions task_options_for(const Context& context, const Model& model,
                                                 const ClassifyOptions& above) const;
  [[nodiscard]] TextClassifyOptions task_options_for(const Context& context, const Model& model,
                                                     const TextClassifyOptions& above) const;
  [[nodiscard]] ImageEmbedOptions task_options_for(const Context& context, const Model& model,
                                                   const ImageEmbedOptions& above) const;
  [[nodiscard]] DetectOptions task_options_for(const Context& context, const Model& model,
                                               const DetectOptions& above) const;
  [[nodiscard]] TranscribeOptions task_options_for(const Context& context, const Model& model,
                                                   const TranscribeOptions& above) const;

 private:
  friend struct ConfigAccess;
  struct Section;

  std::vector<std::shared_ptr<const Section>> sections_;
};

}  // namespace ortune
