#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "engine/device_memory.h"
#include "engine/engine_options.h"

namespace ortune {

/// Runs a session on device buffers that are kept for each set of input shapes. A captured graph
/// replays the addresses that it saw, so it is right only when every call goes through here.
class DeviceIo {
 public:
  /// Null where plain calls do as well. Throws ProviderError if a graph is to be captured, and
  /// that could give wrong results.
  static std::unique_ptr<DeviceIo> create(const Context& context, const ort::Library& library,
                                          ort::OrtSession* session, const Model& model,
                                          const EngineOptions& options);
  /// The same check, for before the model is loaded.
  static void check_capture(const Model& model, const EngineOptions& options);

  DeviceIo(const ort::Library& library, ort::OrtSession* session, const Model& model,
           const ProviderChoice& provider, bool capture);

  /// Fills `outputs`, allocating those that have no tensor yet. Returns false, having done nothing,
  /// if the call is to be made plainly, with plain_options().
  bool run(const Tensors& given, Tensors& outputs);
  [[nodiscard]] const ort::OrtRunOptions* plain_options() const { return plain_.get(); }

 private:
  struct Slot {
    std::string key;
    std::vector<std::string> outputs;
    std::vector<ort::Value> inputs;
    ort::Handle<ort::OrtRunOptions> options;
    ort::Handle<ort::OrtIoBinding> binding;
  };

  [[nodiscard]] ort::Handle<ort::OrtRunOptions> options_for_graph(int id) const;
  Slot* slot_for(const Tensors& inputs, const Tensors& outputs);
  void bind_outputs(const Slot& slot) const;
  void fetch(const Slot& slot, Tensors& outputs) const;

  const ort::Library& library_;
  ort::OrtSession* session_;
  std::vector<std::string> all_outputs_;
  bool capture_;
  bool numbered_;
  DeviceMemory memory_;
  ort::Handle<ort::OrtRunOptions> plain_;
  std::mutex mutex_;
  std::list<Slot> slots_;  ///< The last used first.
};

}  // namespace ortune
