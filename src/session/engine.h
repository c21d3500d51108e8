#pragma once

#include <memory>
#include <span>
#include <string>

#include "ort/library.h"
#include "ortune/context.h"
#include "ortune/model.h"
#include "ortune/runtime.h"
#include "ortune/settings.h"
#include "ortune/tensor.h"

namespace ortune {

/// One graph loaded into ONNX Runtime. All streams share it, and so share its weights. It runs each
/// call as given; cutting work into batches is left to the layers above.
class Engine {
 public:
  Engine(Context context, const Runtime& runtime, Model model, const Settings& settings);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine() = default;

  /// No names means every output.
  [[nodiscard]] Tensors run(const Tensors& inputs, std::span<const std::string> outputs) const;
  void run_into(const Tensors& inputs, const Tensors& outputs) const;

  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] const Context& context() const { return context_; }

 private:
  [[nodiscard]] ort::Handle<ort::OrtSessionOptions> make_options(const Settings& settings);
  [[nodiscard]] ort::Handle<ort::OrtSession> load(const Settings& settings);
  void execute(const Tensors& inputs, std::span<const char* const> names,
               std::span<ort::OrtValue*> results) const;

  Context context_;
  Model model_;
  std::shared_ptr<const ort::Library> library_;
  std::vector<std::string> all_outputs_;
  ort::Handle<ort::OrtSession> session_;
};

}  // namespace ortune
