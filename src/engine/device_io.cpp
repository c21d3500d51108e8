#include "engine/device_io.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/copy.h"
#include "engine/device_turn.h"
#include "engine/signature.h"

namespace ortune {
namespace {

constexpr int kNoGraph = -1;

std::size_t bytes_in(const Tensors& tensors) {
  std::size_t total = 0;
  for (const auto& [name, tensor] : tensors) total += tensor.bytes().size();
  return total;
}

}  // namespace

std::unique_ptr<DeviceIo> DeviceIo::create(const Context& context, const ort::Library& library,
                                           ort::OrtSession* session, const Model& model,
                                           const EngineOptions& options) {
  const ProviderChoice* capture = capturing_provider(options.providers);
  const ProviderChoice* provider =
      capture != nullptr || options.providers.empty() ? capture : options.providers.data();
  if (provider == nullptr || provider->spec->device_memory.empty() ||
      !has_only_numeric_tensors(model.info())) {
    return nullptr;
  }
  try {
    return std::make_unique<DeviceIo>(context, library, session, model, *provider,
                                      capture != nullptr);
  } catch (const Error& error) {
    if (capture != nullptr) reject_capture(*capture, model, error.cause());
    context.log(LogLevel::debug,
                fmt::format("no buffers are kept on the device: {}", error.cause()));
    return nullptr;
  }
}

DeviceIo::DeviceIo(Context context, const ort::Library& library, ort::OrtSession* session,
                   const Model& model, const ProviderChoice& provider, bool capture)
    : context_(std::move(context)),
      graph_name_(model.info().outputs.empty() ? "" : model.info().outputs[0].name),
      session_(library, session, model.info(), provider),
      uncaptured_(session_.run_options(capture ? std::optional(kNoGraph) : std::nullopt)) {
  if (capture) {
    graphs_.emplace(session_, model.info());
  } else if (provider.spec->vendor == Vendor::nvidia) {
    shrinking_ = session_.run_options(std::nullopt);
    const std::string arena = fmt::format("gpu:{}", device_index(provider));
    library.api().check(library.api().AddRunConfigEntry(
        shrinking_.get(), "memory.enable_memory_arena_shrinkage", arena.c_str()));
  }
}

bool keeps_values_on(const Providers& providers) {
  const ProviderSpec& first = *providers[0].spec;
  return !first.device_memory.empty() && !first.compiles &&
         capturing_provider(providers) == nullptr;
}

void DeviceIo::run(DeviceCall& call) {
  try {
    if (!graphs_ || !graphs_->replay(call.uploads, call.downloads)) {
      run_uncaptured(call,
                     (shrinking_ && ran_out_.exchange(false) ? shrinking_ : uncaptured_).get());
    }
  } catch (const Error& error) {
    if (is_out_of_memory(error)) ran_out_ = true;
    throw;
  }
  context_.log(LogLevel::debug,
               fmt::format("the call for `{}` sent {} bytes to the device, and took {} from it",
                           graph_name_, bytes_in(call.uploads), bytes_in(call.downloads)));
}

DeviceTensor DeviceIo::kept(std::string name, ort::Value value) const {
  auto [type, shape] = ort::type_and_shape(session_.library, value.get());
  const auto release = [provider = &session_.provider,
                        free = value.get_deleter()](ort::OrtValue* each) {
    const DeviceTurn turn(provider, DeviceTurn::Use::call);
    free(each);
  };
  return {std::move(name), type, std::move(shape),
          std::shared_ptr<ort::OrtValue>(value.release(), release)};
}

void DeviceIo::run_uncaptured(DeviceCall& call, const ort::OrtRunOptions* options) const {
  const DeviceTurn turn(&session_.provider, DeviceTurn::Use::call);
  const DeviceMemory& memory = session_.memory;
  const DeviceBinding binding(session_);
  std::vector<ort::Value> inputs;
  std::vector<DeviceMemory::Pair> pairs;
  for (const auto& [name, tensor] : call.uploads) {
    const bool staged = memory.is_pinned() && !session_.read_on_cpu.contains(name);
    inputs.push_back(staged ? memory.allocate(tensor) : ort::wrap(session_.library, tensor));
    if (staged) pairs.push_back({tensor, inputs.back().get()});
  }
  // Before binding, which copies a value that turns out to be read elsewhere.
  memory.upload(pairs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    binding.bind_input(call.uploads[i].name, inputs[i].get());
  }
  for (const DeviceTensor& each : call.resident) {
    binding.bind_input(each.name, static_cast<ort::OrtValue*>(each.value.get()));
  }
  // A name that is asked for twice is bound once.
  std::vector<std::string> outputs;
  const auto place_of = [&](const std::string& name) {
    return static_cast<std::size_t>(std::ranges::find(outputs, name) - outputs.begin());
  };
  const auto bind = [&](const std::string& name, bool on_device) {
    if (place_of(name) < outputs.size()) return;
    outputs.push_back(name);
    binding.bind_output(name, on_device);
  };
  for (const NamedTensor& each : call.downloads) bind(each.name, memory.is_pinned());
  for (const DeviceTensor& each : call.kept) bind(each.name, true);

  std::vector<ort::Value> values = binding.run(options);
  pairs.clear();
  for (NamedTensor& each : call.downloads) {
    const DeviceMemory::Pair pair = binding.pair_for(each, values.at(place_of(each.name)).get());
    if (memory.is_pinned()) {
      pairs.push_back(pair);
    } else {
      const auto* from = static_cast<std::byte*>(ort::address_of(session_.library, pair.device));
      copy_block(std::span(from, pair.host.bytes().size()), pair.host.mutable_bytes().begin());
    }
  }
  memory.download(pairs);
  for (DeviceTensor& each : call.kept) {
    each = kept(each.name, std::move(values.at(place_of(each.name))));
  }
}

}  // namespace ortune
