#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "engine/device_io.h"
#include "engine/open_session.h"
#include "engine/profile.h"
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
  Engine(Context context, const Runtime& runtime, Model model, const EngineOptions& options);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine() = default;

  /// No names means every output.
  [[nodiscard]] Tensors run(const Tensors& inputs, std::span<const std::string> outputs) const;
  void run_into(const Tensors& inputs, const Tensors& outputs) const;

  // These need EngineOptions::profile.
  /// The calls so far. Later ones are not recorded.
  std::vector<CallProfile> end_profile();
  /// How many of the graph's nodes each provider was given; empty before 1.24. It can be too few.
  [[nodiscard]] std::map<std::string, std::size_t> assigned_nodes() const;

  /// Lower than was asked for, if the optimiser breaks this graph.
  [[nodiscard]] Optimization optimization() const { return session_.optimization; }
  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] const Context& context() const { return context_; }

 private:
  /// Throws the error of a call in the user's terms: `io` for a lack of memory, `provider` for a
  /// device that has failed, and otherwise `invalid_input` or `runtime`, as ONNX Runtime has it.
  template <class Call>
  auto guarded(Call call) const;
  bool run_on_device(const Tensors& inputs, Tensors& outputs) const;
  void execute(const Tensors& inputs, std::span<const char* const> names,
               std::span<ort::OrtValue*> results) const;

  Context context_;
  Model model_;
  std::shared_ptr<const ort::Library> library_;
  std::vector<std::string> all_outputs_;
  OpenSession session_;
  std::unique_ptr<DeviceIo> device_;
  std::unique_ptr<std::mutex> one_at_a_time_;  ///< For providers that need it.
};

}  // namespace ortune
