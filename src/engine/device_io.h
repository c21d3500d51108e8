#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "engine/captured_graphs.h"
#include "engine/device_tensor.h"

namespace ortune {

/// Makes the calls of a session whose provider has memory of its own. With graph capture, every
/// call must go through it, and one at a time.
class DeviceIo {
 public:
  /// Returns null if there is no such memory, or the model's values cannot be kept in it. Throws
  /// ProviderError if graph capture was requested and could give wrong results.
  static std::unique_ptr<DeviceIo> create(const Context& context, const ort::Library& library,
                                          ort::OrtSession* session, const Model& model,
                                          const EngineOptions& options);

  DeviceIo(Context context, const ort::Library& library, ort::OrtSession* session,
           const Model& model, const ProviderChoice& provider, bool capture);

  /// Whether a call may have `resident` and `kept` values. A replay writes to memory that the arena
  /// counts as free, and might have given to such a value.
  [[nodiscard]] bool keeps_values() const { return !graphs_; }
  /// Logs the bytes that cross in each direction.
  void run(DeviceCall& call);

 private:
  void run_uncaptured(DeviceCall& call, const ort::OrtRunOptions* options) const;
  [[nodiscard]] DeviceTensor kept(std::string name, ort::Value value) const;

  Context context_;
  std::string graph_name_;
  DeviceSession session_;
  ort::Handle<ort::OrtRunOptions> uncaptured_;
  std::optional<CapturedGraphs> graphs_;
  /// For the call after one that ran out of memory. The session's arena would otherwise keep all
  /// that it has taken from the other sessions.
  ort::Handle<ort::OrtRunOptions> shrinking_{nullptr, nullptr};
  std::atomic<bool> ran_out_ = false;
};

/// Whether a decoder's values can stay on the device of `providers` from step to step. A provider
/// that compiles, or captures a graph, would have to do so again as their shapes change.
bool keeps_values_on(const Providers& providers);

}  // namespace ortune
