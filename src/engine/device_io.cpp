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
/// A graph cannot be let go of, so later shapes run without one.
constexpr std::size_t kMostGraphs = 32;
constexpr int kNoGraph = -1;

const ProviderChoice* capturing(const Providers& providers) {
  const auto found = std::ranges::find(
      providers, "true", [](const auto& each) { return each.value_of(Role::graph_capture); });
  return found == providers.end() ? nullptr : &*found;
}

bool has_only_numbers(const GraphInfo& graph) {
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

/// An input that a kernel may read on the CPU, as it does a shape; empty if there is none. A replay
/// skips the kernels, and would keep the value that it was captured with.
std::string input_on_cpu(const ort::Api& api, const ort::OrtSession* session,
                         const GraphInfo& graph) {
  std::vector<const ort::OrtMemoryInfo*> places(graph.inputs.size());
  if (api.SessionGetMemoryInfoForInputs != nullptr) {
    api.check(api.SessionGetMemoryInfoForInputs(session, places.data(), places.size()));
  }
  for (std::size_t i = 0; i < places.size(); ++i) {
    const ValueInfo& input = graph.inputs[i];
    // Where the runtime does not tell: such inputs are scalars and short lists.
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
  const ProviderChoice* provider = capturing(options.providers);
  if (provider == nullptr) return;
  const char* off = "leave that option off";
  if (ModelAccess::traits(model).control_flow) {
    reject_capture(*provider, model, "it has an If, a Loop or a Scan", off);
  }
  if (!has_only_numbers(model.info())) {
    reject_capture(*provider, model,
                   "not all of its inputs and outputs are plain tensors of numbers", off);
  }
  const Ranges& ranges = options.ranges;
  if (!provider->spec->numbered_graphs && (!ranges.open.empty() || ranges.min != ranges.max)) {
    reject_capture(*provider, model,
                   fmt::format("it keeps one graph, and {} can change",
                               ranges.open.empty() ? "the shapes" : quoted_list(ranges.open)),
                   "fix them with `--dim NAME=SIZE` or `--shapes`");
  }
}

std::unique_ptr<DeviceIo> DeviceIo::create(const Context& context, const ort::Library& library,
                                           ort::OrtSession* session, const Model& model,
                                           const EngineOptions& options) {
  const ProviderChoice* capture = capturing(options.providers);
  const ProviderChoice* provider =
      capture != nullptr || options.providers.empty() ? capture : options.providers.data();
  if (provider == nullptr || (capture == nullptr && (provider->spec->vendor != Vendor::nvidia ||
                                                     !has_only_numbers(model.info())))) {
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

DeviceIo::Slot* DeviceIo::slot_for(const Tensors& inputs, const Tensors& outputs) {
  // A graph computes all outputs, whichever of them this call wants.
  const std::vector<std::string> names = capture_ ? all_outputs_ : names_of(outputs);
  std::string key = fmt::to_string(fmt::join(names, "\n"));
  for (const auto& [name, tensor] : inputs) key += name + to_string(tensor.shape());
  if (const auto known = std::ranges::find(slots_, key, &Slot::key); known != slots_.end()) {
    slots_.splice(slots_.begin(), slots_, known);
    return &slots_.front();
  }
  if (capture_ && !numbered_ && !slots_.empty()) {
    throw Error(ErrorCode::invalid_input, {}, "the graph was captured for other shapes");
  }
  if (capture_ && slots_.size() == kMostGraphs) return nullptr;
  if (!capture_ && slots_.size() == kMostBufferSets) slots_.pop_back();
  const ort::Api& api = library_.api();
  Slot slot{.key = std::move(key),
            .outputs = names,
            .options = options_for_graph(static_cast<int>(slots_.size()) + 1),
            .binding = library_.create(api.ReleaseIoBinding, api.CreateIoBinding, session_)};
  for (const auto& [name, tensor] : inputs) slot.inputs.push_back(memory_.allocate(tensor));
  bind_outputs(slot);
  return &slots_.emplace_front(std::move(slot));
}

// The first run allocates them, and the binding keeps them for later ones.
void DeviceIo::bind_outputs(const Slot& slot) const {
  const ort::Api& api = library_.api();
  for (const std::string& name : slot.outputs) {
    api.check(api.BindOutputToDevice(slot.binding.get(), name.c_str(), memory_.info()));
  }
}

bool DeviceIo::run(const Tensors& given, Tensors& outputs) {
  // Calls at the same time need buffers of their own, which is what plain ones get.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  Tensors inputs = given;
  std::ranges::sort(inputs, {}, &NamedTensor::name);
  const Slot* slot = lock ? slot_for(inputs, outputs) : nullptr;
  if (slot == nullptr) return false;
  const ort::Api& api = library_.api();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    memory_.upload(inputs[i].tensor, slot->inputs[i].get());
    // Every time: an input that the graph reads on the CPU is copied there as it is bound.
    api.check(api.BindInput(slot->binding.get(), inputs[i].name.c_str(), slot->inputs[i].get()));
  }
  ort::OrtStatus* status = api.RunWithBinding(session_, slot->options.get(), slot->binding.get());
  if (status != nullptr && !capture_) {
    // An output whose shape depends on the data no longer fits its buffer.
    api.ReleaseStatus(status);
    bind_outputs(*slot);
    status = api.RunWithBinding(session_, slot->options.get(), slot->binding.get());
  }
  api.check(status);
  fetch(*slot, outputs);
  return true;
}

void DeviceIo::fetch(const Slot& slot, Tensors& outputs) const {
  const ort::Api& api = library_.api();
  ort::OrtValue** array = nullptr;
  std::size_t count = 0;
  api.check(api.GetBoundOutputValues(slot.binding.get(), library_.allocator(), &array, &count));
  std::vector<ort::Value> values;
  values.reserve(count);
  for (ort::OrtValue* value : std::span(array, count)) values.emplace_back(value, api.ReleaseValue);
  api.check(api.AllocatorFree(library_.allocator(), static_cast<void*>(array)));
  for (auto& [name, tensor] : outputs) {
    ort::OrtValue* value = values
                               .at(static_cast<std::size_t>(std::ranges::find(slot.outputs, name) -
                                                            slot.outputs.begin()))
                               .get();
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
