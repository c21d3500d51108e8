#include "engine/device_io.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/named.h"
#include "base/strings.h"
#include "models/model_files.h"

namespace ortune {
namespace {

constexpr std::size_t kMostBufferSets = 4;
/// A captured graph cannot be released, so any further shapes run without capture.
constexpr std::size_t kMostGraphs = 32;
constexpr int kNoGraph = -1;

const ProviderChoice* capturing_provider(const Providers& providers) {
  const auto found = std::ranges::find(
      providers, "true", [](const auto& each) { return each.value_of(Role::graph_capture); });
  return found == providers.end() ? nullptr : &*found;
}

bool has_only_numeric_tensors(const GraphInfo& graph) {
  const auto is_plain = [&](const ValueInfo& value) {
    return value.kind == ValueInfo::Kind::tensor && value.type != DataType::string &&
           !value.optional;
  };
  const auto is_input = [&](const ValueInfo& output) {
    return find_named(graph.inputs, output.name) != nullptr;
  };
  return std::ranges::all_of(graph.inputs, is_plain) &&
         std::ranges::all_of(graph.outputs, is_plain) &&
         std::ranges::none_of(graph.outputs, is_input);
}

/// The name of an input that a kernel may read on the CPU, such as a shape; empty if there is none.
/// A replay skips host code, so it would keep using the value from the capture.
std::string input_on_cpu(const ort::Api& api, const ort::OrtSession* session,
                         const GraphInfo& graph) {
  std::vector<const ort::OrtMemoryInfo*> places(graph.inputs.size());
  if (api.SessionGetMemoryInfoForInputs != nullptr) {
    api.check(api.SessionGetMemoryInfoForInputs(session, places.data(), places.size()));
  }
  for (std::size_t i = 0; i < places.size(); ++i) {
    const ValueInfo& input = graph.inputs[i];
    // If ONNX Runtime does not report it, assume that scalars and vectors are read on the CPU.
    bool on_cpu = !input.shape || input.shape->size() < 2;
    if (places[i] != nullptr) {
      ort::OrtMemoryInfoDeviceType type{};
      api.MemoryInfoGetDeviceType(places[i], &type);
      on_cpu = type == ort::OrtMemoryInfoDeviceType_CPU;
    }
    if (on_cpu) return input.name;
  }
  return {};
}

[[noreturn]] void reject_capture(const ProviderChoice& provider, const Model& model,
                                 std::string cause, std::string hint) {
  throw ProviderError(provider,
                      fmt::format("the provider `{}` cannot capture `{}` as a graph",
                                  provider.spec->name, model.name()),
                      std::move(cause), std::move(hint));
}

}  // namespace

void DeviceIo::check_capture(const Model& model, const EngineOptions& options) {
  const ProviderChoice* provider = capturing_provider(options.providers);
  if (provider == nullptr) return;
  const char* off = "leave that option off";
  if (ModelAccess::traits(model).control_flow) {
    reject_capture(*provider, model, "it has an If, a Loop or a Scan", off);
  }
  if (!has_only_numeric_tensors(model.info())) {
    reject_capture(*provider, model,
                   "not all of its inputs and outputs are plain tensors of numbers", off);
  }
  const Ranges& ranges = options.ranges;
  if (!provider->spec->numbered_graphs && (!ranges.open.empty() || ranges.min != ranges.max)) {
    reject_capture(*provider, model,
                   fmt::format("it can capture only one set of shapes, and {} can change",
                               ranges.open.empty() ? "the shapes" : quoted_list(ranges.open)),
                   "fix them with `--dim NAME=SIZE` or `--shapes`");
  }
}

std::unique_ptr<DeviceIo> DeviceIo::create(const Context& context, const ort::Library& library,
                                           ort::OrtSession* session, const Model& model,
                                           const EngineOptions& options) {
  const ProviderChoice* capture = capturing_provider(options.providers);
  const ProviderChoice* provider =
      capture != nullptr || options.providers.empty() ? capture : options.providers.data();
  if (provider == nullptr || (capture == nullptr && (provider->spec->vendor != Vendor::nvidia ||
                                                     !has_only_numeric_tensors(model.info())))) {
    return nullptr;
  }
  try {
    if (const std::string name =
            capture != nullptr ? input_on_cpu(library.api(), session, model.info()) : "";
        !name.empty()) {
      throw Error(
          ErrorCode::unsupported, {},
          fmt::format("the input `{}` is read on the CPU, so a replay would not see it change",
                      name));
    }
    return std::make_unique<DeviceIo>(library, session, model, *provider, capture != nullptr);
  } catch (const Error& error) {
    if (capture != nullptr) reject_capture(*capture, model, error.cause(), "leave that option off");
    context.log(LogLevel::debug,
                fmt::format("no buffers are kept on the device: {}", error.cause()));
    return nullptr;
  }
}

DeviceIo::DeviceIo(const ort::Library& library, ort::OrtSession* session, const Model& model,
                   const ProviderChoice& provider, bool capture)
    : library_(library),
      session_(session),
      all_outputs_(names_of(model.info().outputs)),
      capture_(capture),
      numbered_(capture && provider.spec->numbered_graphs),
      memory_(library, session, provider),
      plain_(options_for_graph(kNoGraph)) {}

ort::Handle<ort::OrtRunOptions> DeviceIo::options_for_graph(int id) const {
  const ort::Api& api = library_.api();
  auto options = library_.create(api.ReleaseRunOptions, api.CreateRunOptions);
  if (numbered_) {
    api.check(api.AddRunConfigEntry(options.get(), "gpu_graph_id", std::to_string(id).c_str()));
  }
  return options;
}

DeviceIo::BufferSet* DeviceIo::buffers_for(const Tensors& inputs, const Tensors& outputs) {
  // A captured graph computes all outputs, whichever of them this call wants.
  const std::vector<std::string> names = capture_ ? all_outputs_ : names_of(outputs);
  std::string key = fmt::to_string(fmt::join(names, "\n"));
  for (const auto& [name, tensor] : inputs) key += name + to_string(tensor.shape());
  if (const auto known = std::ranges::find(buffer_sets_, key, &BufferSet::key);
      known != buffer_sets_.end()) {
    buffer_sets_.splice(buffer_sets_.begin(), buffer_sets_, known);
    return &buffer_sets_.front();
  }
  if (capture_ && !numbered_ && !buffer_sets_.empty()) {
    throw Error(ErrorCode::invalid_input, {}, "the graph was captured for other shapes");
  }
  if (capture_ && buffer_sets_.size() == kMostGraphs) return nullptr;
  if (!capture_ && buffer_sets_.size() == kMostBufferSets) buffer_sets_.pop_back();
  const ort::Api& api = library_.api();
  BufferSet buffers{
      .key = std::move(key),
      .outputs = names,
      .options = options_for_graph(static_cast<int>(buffer_sets_.size()) + 1),
      .binding = library_.create(api.ReleaseIoBinding, api.CreateIoBinding, session_)};
  for (const auto& [name, tensor] : inputs) buffers.inputs.push_back(memory_.allocate(tensor));
  bind_outputs(buffers);
  return &buffer_sets_.emplace_front(std::move(buffers));
}

// The first run allocates the outputs, and the binding keeps them for later runs.
void DeviceIo::bind_outputs(const BufferSet& buffers) const {
  const ort::Api& api = library_.api();
  for (const std::string& name : buffers.outputs) {
    api.check(api.BindOutputToDevice(buffers.binding.get(), name.c_str(), memory_.info()));
  }
}

bool DeviceIo::run(const Tensors& given, Tensors& outputs) {
  // A concurrent call needs its own buffers, so it falls back to an ordinary Run.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  Tensors inputs = given;
  std::ranges::sort(inputs, {}, &NamedTensor::name);
  const BufferSet* buffers = lock ? buffers_for(inputs, outputs) : nullptr;
  if (buffers == nullptr) return false;
  const ort::Api& api = library_.api();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    memory_.upload(inputs[i].tensor, buffers->inputs[i].get());
    // Bind on every call, because an input that is read on the CPU is copied at bind time.
    api.check(
        api.BindInput(buffers->binding.get(), inputs[i].name.c_str(), buffers->inputs[i].get()));
  }
  ort::OrtStatus* status =
      api.RunWithBinding(session_, buffers->options.get(), buffers->binding.get());
  if (status != nullptr && !capture_) {
    // An output whose shape depends on the data no longer fits its buffer.
    api.ReleaseStatus(status);
    bind_outputs(*buffers);
    status = api.RunWithBinding(session_, buffers->options.get(), buffers->binding.get());
  }
  api.check(status);
  fetch(*buffers, outputs);
  return true;
}

void DeviceIo::fetch(const BufferSet& buffers, Tensors& outputs) const {
  const ort::Api& api = library_.api();
  ort::OrtValue** array = nullptr;
  std::size_t count = 0;
  api.check(api.GetBoundOutputValues(buffers.binding.get(), library_.allocator(), &array, &count));
  std::vector<ort::Value> values;
  values.reserve(count);
  for (ort::OrtValue* value : std::span(array, count)) values.emplace_back(value, api.ReleaseValue);
  api.check(api.AllocatorFree(library_.allocator(), static_cast<void*>(array)));
  for (auto& [name, tensor] : outputs) {
    const auto index = std::ranges::find(buffers.outputs, name) - buffers.outputs.begin();
    ort::OrtValue* value = values.at(static_cast<std::size_t>(index)).get();
    auto [type, shape] = ort::type_and_shape(library_, value);
    if (tensor.type() == DataType::undefined) tensor = Tensor(type, shape);
    if (tensor.shape() != shape) {
      throw Error(ErrorCode::invalid_input, {},
                  fmt::format("the buffer for `{}` has the shape {}, not {}", name,
                              to_string(tensor.shape()), to_string(shape)));
    }
    memory_.download(value, tensor);
  }
}

}  // namespace ortune
