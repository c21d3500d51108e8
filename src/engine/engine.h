#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "base/clock.h"
#include "engine/device_io.h"
#include "engine/narrow_session.h"
#include "engine/open_session.h"
#include "engine/precision_scope.h"
#include "engine/profile.h"
#include "engine/thread_lending.h"
#include "ort/library.h"
#include "ortune/context.h"
#include "ortune/model.h"
#include "ortune/runtime.h"
#include "ortune/settings.h"
#include "ortune/tensor.h"

namespace ortune {

/// One graph loaded into ONNX Runtime. Concurrent callers share it and its weights. It runs each
/// call as given, and leaves batching to the layers above.
class Engine {
 public:
  Engine(Context context, const Runtime& runtime, Model model, const EngineOptions& options);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  /// If `outputs` is empty, all outputs are returned.
  [[nodiscard]] Tensors run(const Tensors& inputs, std::span<const std::string> outputs) const;
  void run_into(const Tensors& inputs, const Tensors& outputs) const;

  /// Whether values can stay on its device between calls.
  [[nodiscard]] bool keeps_values() const { return device_ && device_->keeps_values(); }
  /// Whether it and `other` keep values, and can read each other's.
  [[nodiscard]] bool shares_device_with(const Engine& other) const;
  /// Fills the call's outputs. It needs keeps_values().
  void run(DeviceCall& call) const;
  /// Whether it computes on a device that has memory of its own.
  [[nodiscard]] bool is_on_device() const { return device_provider_.has_value(); }

  // These need EngineOptions::profile.
  /// Stops profiling, and returns the calls made so far.
  std::vector<CallProfile> end_profile();
  /// The number of nodes assigned to each provider, which may be an undercount. Empty before 1.24.
  [[nodiscard]] std::map<std::string, std::size_t> assigned_nodes() const;

  /// The level in use. It is below the requested one if the optimiser breaks this graph.
  [[nodiscard]] Optimization optimization() const { return session_.optimization; }
  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] const Context& context() const { return context_; }

 private:
  /// Runs `call` and translates its errors: `io` for lack of memory, `provider` for a failed
  /// device, and otherwise `invalid_input` or `runtime`, following ONNX Runtime's error code.
  template <class Call>
  void guarded(Call call) const;
  [[nodiscard]] const ProviderSpec* device() const {
    return device_provider_ ? device_provider_->spec : nullptr;
  }
  [[nodiscard]] Tensors run_on_device(const Tensors& inputs, Tensors outputs) const;
  void execute(const Tensors& inputs, std::span<const char* const> names,
               std::span<ort::OrtValue*> results) const;

  Context context_;
  Model model_;
  std::shared_ptr<const ort::Library> library_;
  std::vector<std::string> all_outputs_;
  Stopwatch since_loading_began_;
  std::optional<ProviderChoice> device_provider_;
  std::optional<PrecisionScope> precision_;
  OpenSession session_;
  std::unique_ptr<ThreadLending> lending_;
  std::unique_ptr<NarrowSession> narrow_;  ///< Only with `lending_`.
  std::unique_ptr<DeviceIo> device_;
  std::unique_ptr<std::mutex> one_at_a_time_;  ///< Set if a provider forbids concurrent calls.
};

}  // namespace ortune
