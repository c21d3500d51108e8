#pragma once

#include <set>
#include <string>
#include <vector>

#include "engine/device_memory.h"
#include "ortune/graph_info.h"

namespace ortune {

/// A session on a device that has memory of its own.
struct DeviceSession {
  DeviceSession(const ort::Library& of, ort::OrtSession* session, const GraphInfo& graph,
                const ProviderChoice& on);

  /// `graph` is the number of the captured graph to replay, for a provider that numbers them.
  [[nodiscard]] ort::Handle<ort::OrtRunOptions> run_options(std::optional<int> graph) const;

  const ort::Library& library;
  ort::OrtSession* handle;
  const ProviderSpec& provider;
  DeviceMemory memory;
  std::set<std::string> read_on_cpu;  ///< The inputs that a kernel may read there, such as shapes.
};

/// Tells a session where the values of a call are.
class DeviceBinding {
 public:
  explicit DeviceBinding(const DeviceSession& session);

  void bind_input(const std::string& name, const ort::OrtValue* value) const;
  /// The first run allocates the output, and later runs reuse it.
  void bind_output(const std::string& name, bool on_device) const;
  /// Returns the outputs, in the order in which they were bound.
  [[nodiscard]] std::vector<ort::Value> run(const ort::OrtRunOptions* options) const;
  /// The buffer that `value` is to be copied to. It is allocated if `output` has none.
  [[nodiscard]] DeviceMemory::Pair pair_for(NamedTensor& output, ort::OrtValue* value) const;

 private:
  const DeviceSession& session_;
  ort::Handle<ort::OrtIoBinding> binding_;
};

}  // namespace ortune
