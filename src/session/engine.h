#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "base/files.h"
#include "ort/library.h"
#include "ortune/context.h"
#include "ortune/model.h"
#include "ortune/runtime.h"
#include "ortune/settings.h"
#include "ortune/tensor.h"
#include "providers/choice.h"
#include "session/profile.h"

namespace ortune {

struct EngineOptions {
  Settings settings;
  Providers providers;  ///< The CPU takes what they leave.
  bool profile = false;
};

/// One graph loaded into ONNX Runtime. All streams share it, and so share its weights. It runs each
/// call as given; cutting work into batches is left to the layers above.
class Engine {
 public:
  Engine(Context context, const Runtime& runtime, Model model, const EngineOptions& options);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine() = default;

  /// No names means every output.
  [[nodiscard]] Tensors run(const Tensors& inputs, std::span<const std::string> outputs) const;
  void run_into(const Tensors& inputs, const Tensors& outputs) const;
  /// The nodes of each call so far. Needs EngineOptions::profile, and ends it.
  std::vector<std::vector<NodeRun>> end_profile();

  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] const Context& context() const { return context_; }

 private:
  [[nodiscard]] ort::Handle<ort::OrtSessionOptions> make_options(const Runtime& runtime,
                                                                 const EngineOptions& wanted);
  [[nodiscard]] ort::Handle<ort::OrtSession> load(const Runtime& runtime,
                                                  const EngineOptions& wanted);
  void execute(const Tensors& inputs, std::span<const char* const> names,
               std::span<ort::OrtValue*> results) const;

  Context context_;
  Model model_;
  std::shared_ptr<const ort::Library> library_;
  std::vector<std::string> all_outputs_;
  std::optional<ScratchFolder> profile_folder_;
  std::unique_ptr<std::mutex> one_at_a_time_;  ///< For a provider that needs it.
  ort::Handle<ort::OrtSession> session_;
};

}  // namespace ortune
