#include "engine/device_binding.h"

#include <fmt/format.h>

#include "ortune/error.h"

namespace ortune {
namespace {

std::set<std::string> inputs_on_cpu(const ort::Api& api, const ort::OrtSession* session,
                                    const GraphInfo& graph) {
  std::vector<const ort::OrtMemoryInfo*> places(graph.inputs.size());
  if (api.SessionGetMemoryInfoForInputs != nullptr) {
    api.check(api.SessionGetMemoryInfoForInputs(session, places.data(), places.size()));
  }
  std::set<std::string> names;
  for (std::size_t i = 0; i < places.size(); ++i) {
    const ValueInfo& input = graph.inputs[i];
    // If ONNX Runtime does not report it, assume that scalars and vectors are read on the CPU.
    bool on_cpu = !input.shape || input.shape->size() < 2;
    if (places[i] != nullptr) {
      ort::OrtMemoryInfoDeviceType type{};
      api.MemoryInfoGetDeviceType(places[i], &type);
      on_cpu = type == ort::OrtMemoryInfoDeviceType_CPU;
    }
    if (on_cpu) names.insert(input.name);
  }
  return names;
}

}  // namespace

DeviceSession::DeviceSession(const ort::Library& of, ort::OrtSession* session,
                             const GraphInfo& graph, const ProviderChoice& on)
    : library(of),
      handle(session),
      provider(*on.spec),
      memory(of, session, on),
      read_on_cpu(inputs_on_cpu(of.api(), session, graph)) {}

ort::Handle<ort::OrtRunOptions> DeviceSession::run_options(std::optional<int> graph) const {
  const ort::Api& api = library.api();
  auto options = library.create(api.ReleaseRunOptions, api.CreateRunOptions);
  if (graph && provider.numbered_graphs) {
    api.check(api.AddRunConfigEntry(options.get(), "gpu_graph_id", std::to_string(*graph).c_str()));
  }
  return options;
}

DeviceBinding::DeviceBinding(const DeviceSession& session)
    : session_(session),
      binding_(session.library.create(session.library.api().ReleaseIoBinding,
                                      session.library.api().CreateIoBinding, session.handle)) {}

void DeviceBinding::bind_input(const std::string& name, const ort::OrtValue* value) const {
  const ort::Api& api = session_.library.api();
  api.check(api.BindInput(binding_.get(), name.c_str(), value));
}

void DeviceBinding::bind_output(const std::string& name, bool on_device) const {
  const ort::Api& api = session_.library.api();
  api.check(
      api.BindOutputToDevice(binding_.get(), name.c_str(),
                             on_device ? session_.memory.info() : session_.library.host_memory()));
}

std::vector<ort::Value> DeviceBinding::run(const ort::OrtRunOptions* options) const {
  const ort::Library& library = session_.library;
  const ort::Api& api = library.api();
  api.check(api.RunWithBinding(session_.handle, options, binding_.get()));
  ort::OrtValue** array = nullptr;
  std::size_t count = 0;
  api.check(api.GetBoundOutputValues(binding_.get(), library.allocator(), &array, &count));
  std::vector<ort::Value> values;
  values.reserve(count);
  for (ort::OrtValue* value : std::span(array, count)) values.emplace_back(value, api.ReleaseValue);
  api.check(api.AllocatorFree(library.allocator(), static_cast<void*>(array)));
  return values;
}

DeviceMemory::Pair DeviceBinding::pair_for(NamedTensor& output, ort::OrtValue* value) const {
  const auto [type, shape] = ort::type_and_shape(session_.library, value);
  if (output.tensor.type() == DataType::undefined) output.tensor = Tensor(type, shape);
  if (output.tensor.shape() != shape) {
    throw Error(ErrorCode::invalid_input, {},
                fmt::format("the buffer for `{}` has the shape {}, not {}", output.name,
                            to_string(output.tensor.shape()), to_string(shape)));
  }
  return {output.tensor, value};
}

}  // namespace ortune
