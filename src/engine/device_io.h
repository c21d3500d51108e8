#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "engine/device_memory.h"
#include "engine/engine_options.h"

namespace ortune {

/// Runs a session with device buffers that are reused for each set of input shapes. A captured
/// graph replays fixed addresses, so every call on such a session must go through this class.
class DeviceIo {
 public:
  /// Returns null if device buffers bring no benefit. Throws ProviderError if graph capture was
  /// requested and could give wrong results.
  static std::unique_ptr<DeviceIo> create(const Context& context, const ort::Library& library,
                                          ort::OrtSession* session, const Model& model,
                                          const EngineOptions& options);
  /// The part of that check that can run before the model is loaded.
  static void check_capture(const Model& model, const EngineOptions& options);

  DeviceIo(const ort::Library& library, ort::OrtSession* session, const Model& model,
           const ProviderChoice& provider, bool capture);

  /// Fills `outputs`, allocating those that have no tensor yet. If it returns false, nothing has
  /// run, and the caller must make an ordinary Run call with plain_options().
  bool run(const Tensors& given, Tensors& outputs);
  [[nodiscard]] const ort::OrtRunOptions* plain_options() const { return plain_.get(); }

 private:
  struct BufferSet {
    std::string key;
    std::vector<std::string> outputs;
    std::vector<ort::Value> inputs;
    ort::Handle<ort::OrtRunOptions> options;
    ort::Handle<ort::OrtIoBinding> binding;
  };

  [[nodiscard]] ort::Handle<ort::OrtRunOptions> options_for_graph(int id) const;
  BufferSet* buffers_for(const Tensors& inputs, const Tensors& outputs);
  void bind_outputs(const BufferSet& buffers) const;
  void fetch(const BufferSet& buffers, Tensors& outputs) const;

  const ort::Library& library_;
  ort::OrtSession* session_;
  std::vector<std::string> all_outputs_;
  bool capture_;
  bool numbered_;
  DeviceMemory memory_;
  ort::Handle<ort::OrtRunOptions> plain_;
  std::mutex mutex_;
  std::list<BufferSet> buffer_sets_;  ///< Most recently used first.
};

}  // namespace ortune
