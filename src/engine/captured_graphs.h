#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "engine/device_binding.h"
#include "engine/engine_options.h"
#include "ortune/model.h"

namespace ortune {

/// The provider that is asked to capture graphs; null if none is.
const ProviderChoice* capturing_provider(const Providers& providers);

/// Throws ProviderError if capture is asked for, and the model's file shows that a replay could
/// give wrong results.
void check_capture(const Model& model, const EngineOptions& options);

[[noreturn]] void reject_capture(const ProviderChoice& provider, const Model& model,
                                 std::string cause, std::string hint = "leave that option off");

/// A captured graph for each set of input shapes. A replay uses fixed addresses, so each has its
/// own buffers. Calls must not overlap.
class CapturedGraphs {
 public:
  /// Throws Error (`unsupported`) if a replay would miss a change of some input.
  CapturedGraphs(const DeviceSession& session, const GraphInfo& graph);

  /// As DeviceCall::downloads for `outputs`. If it returns false, nothing has run, and the call
  /// must be made without capture.
  bool replay(Tensors inputs, Tensors& outputs);

 private:
  struct Captured {
    std::string shapes;
    ort::Handle<ort::OrtRunOptions> options;
    DeviceBinding binding;
    std::vector<ort::Value> inputs;
    /// By thread, since ONNX Runtime captures again on each.
    std::map<std::uint64_t, std::size_t> calls;
  };

  Captured& add(std::string shapes, const Tensors& inputs);

  const DeviceSession& session_;
  std::vector<std::string> outputs_;
  std::list<Captured> graphs_;
  int last_number_ = 0;
};

}  // namespace ortune
