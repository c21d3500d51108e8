#include "engine/engine.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/copy.h"
#include "base/named.h"
#include "base/platform/system.h"
#include "base/stage_timer.h"
#include "base/strings.h"
#include "engine/device_turn.h"
#include "engine/runtime_access.h"
#include "engine/signature.h"
#include "ort/value.h"
#include "ortune/error.h"
#include "ortune/memory.h"

namespace ortune {
namespace {

// Copies an input to the output of the same name. For such an output, ONNX Runtime returns the
// input's own memory and leaves the caller's buffer unwritten.
void pass_through(const NamedTensor& input, const Tensor& output) {
  if (input.tensor.shape() != output.shape()) {
    throw Error(ErrorCode::invalid_input,
                fmt::format("the buffer for `{}` does not fit", input.name),
                fmt::format("its shape is {}, not {}", to_string(output.shape()),
                            to_string(input.tensor.shape())),
                "pass a tensor of that shape, or let run() allocate it");
  }
  copy_block(input.tensor.bytes(), output.mutable_bytes().begin());
}

/// ONNX Runtime gives device failures the same code as shape errors, so its message is matched.
/// DirectX's codes for a lost device start at 887A0005.
bool is_device_failure(const Error& error) {
  return error.code() == ErrorCode::provider ||
         contains_any(error.cause(),
                      {"CUDA failure", "CUDA error", "CUBLAS failure", "CUDNN failure",
                       "HIP failure", "MIOPEN failure", "CANN failure", "887A000"});
}

/// The inputs of one call in ONNX Runtime's form.
struct Feed {
  Feed(const ort::Library& library, const GraphInfo& graph, const Tensors& inputs) {
    names.reserve(inputs.size());
    values.reserve(inputs.size());
    owned.reserve(inputs.size());
    for (const ValueInfo& input : graph.inputs) {
      if (const NamedTensor* given = find_named(inputs, input.name)) {
        add(input, ort::wrap(library, given->tensor));
        continue;
      }
      std::vector<ort::Value> parts;
      for (const auto* part : parts_of(input, inputs)) {
        parts.push_back(ort::wrap(library, part->tensor));
      }
      if (parts.empty()) continue;
      const bool is_map = input.kind == ValueInfo::Kind::map;
      add(input,
          ort::combine(library, is_map ? ort::ONNX_TYPE_MAP : ort::ONNX_TYPE_SEQUENCE, parts));
    }
  }

  void add(const ValueInfo& input, ort::Value value) {
    names.push_back(input.name.c_str());
    values.push_back(value.get());
    owned.push_back(std::move(value));
  }

  std::vector<const char*> names;
  std::vector<const ort::OrtValue*> values;
  std::vector<ort::Value> owned;
};

}  // namespace

Engine::Engine(Context context, const Runtime& runtime, Model model, const EngineOptions& options)
    : context_(std::move(context)),
      model_(std::move(model)),
      library_(RuntimeAccess::library(runtime)),
      all_outputs_(names_of(model_.info().outputs)),
      device_provider_(device_of(options.providers)),
      precision_(precision_variable_of(options.providers)) {
  const DeviceTurn turn(device(), DeviceTurn::Use::loading);
  OpenSession session = open_session(context_, runtime, model_, options);
  device_ = DeviceIo::create(context_, *library_, session.handle.get(), model_, options);
  session_ = std::move(session);
  // With a shape profile, all is compiled now. Without one, any call may compile again.
  if (options.ranges.open.empty() && !options.ranges.min.empty()) precision_.reset();
  if (std::ranges::any_of(options.providers, [](const ProviderChoice& each) {
        return !each.spec->concurrent || each.value_of(Role::graph_capture) == "true";
      })) {
    one_at_a_time_ = std::make_unique<std::mutex>();
  }
  if (lends_threads(options)) {
    lending_ = std::make_unique<ThreadLending>(library_->api(), session_, options.settings.threads);
    narrow_ = NarrowSession::plan_for({context_, runtime, model_, options},
                                      since_loading_began_.seconds());
  }
  // Loading frees a temporary copy of the weights. Return that memory to the system.
  platform::release_free_memory();
}

Engine::~Engine() {
  if (!is_on_device()) return;
  const DeviceTurn turn(device(), DeviceTurn::Use::call);
  device_.reset();
  session_.handle.reset();
}

template <class Call>
void Engine::guarded(Call call) const {
  const StageTimer timer(context_, Step::inference);
  const auto turn =
      one_at_a_time_ ? std::unique_lock(*one_at_a_time_) : std::unique_lock<std::mutex>();
  try {
    call();
  } catch (const std::bad_alloc&) {
    throw out_of_memory();
  } catch (const Error& error) {
    if (is_out_of_memory(error)) throw;
    if (is_device_failure(error)) {
      throw Error(ErrorCode::provider, fmt::format("the device failed to run `{}`", model_.name()),
                  error.cause(),
                  "start the program again; `ortune doctor` checks the device and its driver");
    }
    throw Error(error.code(), fmt::format("`{}` failed on these inputs", model_.name()),
                error.cause(),
                "check that their shapes agree with each other and with any output buffers, and "
                "that indices are in range");
  }
}

bool Engine::shares_device_with(const Engine& other) const {
  const auto place_of = [](const std::optional<ProviderChoice>& provider) {
    return provider
               ? std::pair(provider->spec->device_memory, provider->value_of(Role::device_index))
               : std::pair<std::string_view, std::string>();
  };
  return keeps_values() && other.keeps_values() &&
         place_of(device_provider_) == place_of(other.device_provider_);
}

void Engine::run(DeviceCall& call) const {
  context_.throw_if_cancelled();
  guarded([&] { device_->run(call); });
}

Tensors Engine::run_on_device(const Tensors& inputs, Tensors outputs) const {
  check_inputs(model_.info(), inputs);
  DeviceCall call{.uploads = inputs, .downloads = std::move(outputs)};
  guarded([&] { device_->run(call); });
  return std::move(call.downloads);
}

void Engine::execute(const Tensors& inputs, std::span<const char* const> names,
                     std::span<ort::OrtValue*> results) const {
  check_inputs(model_.info(), inputs);
  const ort::Api& api = library_->api();
  guarded([&] {
    const DeviceTurn turn(device(), DeviceTurn::Use::call);
    const Feed feed(*library_, model_.info(), inputs);
    const auto run_on = [&](ort::OrtSession* session) {
      api.check(api.Run(session, nullptr, feed.names.data(), feed.values.data(), feed.values.size(),
                        names.data(), names.size(), results.data()));
    };
    if (!lending_) {
      run_on(session_.handle.get());
      return;
    }
    const ThreadLending::Call call(*lending_);
    ort::OrtSession* narrow = narrow_ ? narrow_->session_for(call.at_once) : nullptr;
    const Stopwatch watch;
    run_on(narrow != nullptr ? narrow : session_.handle.get());
    if (narrow_) narrow_->count(call.at_once, watch.seconds());
  });
}

Tensors Engine::run(const Tensors& inputs, std::span<const std::string> outputs) const {
  if (outputs.empty()) outputs = all_outputs_;
  std::vector<const char*> names(outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    names[i] = require_output(model_.info(), outputs[i]).name.c_str();
  }
  if (device_) {
    Tensors results;
    for (const std::string& name : outputs) results.push_back({name});
    return run_on_device(inputs, std::move(results));
  }
  std::vector<ort::OrtValue*> raw(outputs.size(), nullptr);
  std::vector<ort::Value> values;
  values.reserve(raw.size());
  execute(inputs, names, raw);
  for (ort::OrtValue* value : raw) values.emplace_back(value, library_->api().ReleaseValue);

  Tensors results;
  results.reserve(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    ort::unwrap(library_, std::move(values[i]), outputs[i], results);
  }
  for (auto& [name, tensor] : results) {
    const NamedTensor* input = find_named(inputs, name);
    if (input == nullptr || tensor.type() == DataType::string) continue;
    tensor = Tensor(tensor.type(), tensor.shape());
    pass_through(*input, tensor);
  }
  return results;
}

void Engine::run_into(const Tensors& inputs, const Tensors& outputs) const {
  std::vector<const char*> names;
  std::vector<ort::Value> values;
  std::vector<ort::OrtValue*> raw;
  for (const auto& [name, tensor] : outputs) {
    const ValueInfo& declared = require_output(model_.info(), name);
    if (declared.kind != ValueInfo::Kind::tensor || declared.type != tensor.type()) {
      throw Error(ErrorCode::invalid_input, fmt::format("the buffer for `{}` does not fit", name),
                  fmt::format("it is {}, and the model gives {}", to_string(tensor.type()),
                              describe(declared)),
                  "pass a tensor of that type, or let run() allocate it");
    }
    std::ignore = tensor.mutable_bytes();
    names.push_back(declared.name.c_str());
    values.push_back(ort::wrap(*library_, tensor));
    raw.push_back(values.back().get());
  }
  if (device_) {
    std::ignore = run_on_device(inputs, outputs);
    return;
  }
  execute(inputs, names, raw);
  for (const auto& [name, tensor] : outputs) {
    if (const NamedTensor* input = find_named(inputs, name)) pass_through(*input, tensor);
  }
}

std::vector<CallProfile> Engine::end_profile() {
  const ort::Api& api = library_->api();
  char* name = nullptr;
  api.check(api.SessionEndProfiling(session_.handle.get(), library_->allocator(), &name));
  const fs::path file = name;
  api.check(api.AllocatorFree(library_->allocator(), name));
  return parse_profile(read_file(file));
}

std::map<std::string, std::size_t> Engine::assigned_nodes() const {
  const ort::Api& api = library_->api();
  std::map<std::string, std::size_t> counts;
  if (api.Session_GetEpGraphAssignmentInfo == nullptr) return counts;
  const ort::OrtEpAssignedSubgraph* const* parts = nullptr;
  std::size_t count = 0;
  api.check(api.Session_GetEpGraphAssignmentInfo(session_.handle.get(), &parts, &count));
  for (const auto* part : std::span(parts, count)) {
    const char* provider = nullptr;
    const ort::OrtEpAssignedNode* const* nodes = nullptr;
    api.check(api.EpAssignedSubgraph_GetEpName(part, &provider));
    api.check(api.EpAssignedSubgraph_GetNodes(part, &nodes, &count));
    counts[provider_named(provider)] += count;
  }
  return counts;
}

}  // namespace ortune
