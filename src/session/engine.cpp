#include "session/engine.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/named.h"
#include "base/platform/system.h"
#include "models/model_files.h"
#include "ort/value.h"
#include "ortune/error.h"
#include "session/attach.h"
#include "session/runtime_access.h"
#include "session/signature.h"

namespace ortune {
namespace {

ort::GraphOptimizationLevel level_of(Optimization optimization) {
  switch (optimization) {
    case Optimization::none: return ort::ORT_DISABLE_ALL;
    case Optimization::basic: return ort::ORT_ENABLE_BASIC;
    case Optimization::extended: return ort::ORT_ENABLE_EXTENDED;
    case Optimization::all: break;
  }
  return ort::ORT_ENABLE_ALL;
}

void forward_log(void* context, ort::OrtLoggingLevel /*severity*/, const char* /*category*/,
                 const char* /*id*/, const char* /*location*/, const char* message) {
  static_cast<const Context*>(context)->log(LogLevel::debug,
                                            fmt::format("ONNX Runtime: {}", message));
}

void add_weights_in_memory(const ort::Api& api, ort::OrtSessionOptions* options,
                           const Model& model) {
  for (const std::string& file : model.info().external_files) {
    const std::string& content = ModelAccess::files(model).memory.at(file);
    const fs::path path = file;
    const ort::PathChar* name = path.c_str();
    auto* data = const_cast<char*>(content.data());
    const std::size_t size = content.size();
    api.check(api.AddExternalInitializersFromFilesInMemory(options, &name, &data, &size, 1));
  }
}

// For an output that is an input too, ONNX Runtime hands back the input's own memory and leaves any
// buffer unwritten, so that one is copied here.
void pass_through(const NamedTensor& input, const Tensor& output) {
  if (input.tensor.shape() != output.shape()) {
    throw Error(ErrorCode::invalid_input,
                fmt::format("the buffer for `{}` does not fit", input.name),
                fmt::format("its shape is {}, not {}", to_string(output.shape()),
                            to_string(input.tensor.shape())),
                "pass a tensor of that shape, or let run() allocate it");
  }
  std::ranges::copy(input.tensor.bytes(), output.mutable_bytes().begin());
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
      session_(load(runtime, options)) {
  // Loading frees a copy of the weights, which the allocator would otherwise sit on.
  platform::release_free_memory();
}

ort::Handle<ort::OrtSessionOptions> Engine::make_options(const Runtime& runtime,
                                                         const EngineOptions& wanted) {
  const Settings& settings = wanted.settings;
  const ort::Api& api = library_->api();
  auto handle = library_->create(api.ReleaseSessionOptions, api.CreateSessionOptions);
  ort::OrtSessionOptions* options = handle.get();
  api.check(api.SetUserLoggingFunction(options, forward_log, &context_));
  api.check(
      api.SetSessionLogSeverityLevel(options, static_cast<int>(ort::ORT_LOGGING_LEVEL_WARNING)));
  api.check(api.SetSessionGraphOptimizationLevel(options, level_of(settings.optimization)));
  if (settings.threads > 0) {
    // ONNX Runtime's count includes one caller; the other streams bring their own threads.
    api.check(api.SetIntraOpNumThreads(options, settings.threads - settings.streams + 1));
  }
  if (!settings.spinning) {
    api.check(api.AddSessionConfigEntry(options, "session.intra_op.allow_spinning", "0"));
  }
  if (!settings.arena) api.check(api.DisableCpuMemArena(options));
  bool memory_pattern = settings.memory_pattern;
  for (const ProviderChoice& provider : wanted.providers) {
    Supplied supplied;
    if (settings.threads > 0) supplied[Role::threads] = std::to_string(settings.threads);
    attach_provider(context_, runtime, options, provider, supplied);
    memory_pattern &= provider.spec->memory_pattern;
    if (!provider.spec->concurrent) one_at_a_time_ = std::make_unique<std::mutex>();
  }
  if (!memory_pattern) api.check(api.DisableMemPattern(options));
  if (wanted.profile)
    api.check(api.EnableProfiling(options, (profile_folder_.emplace().path() / "profile").c_str()));
  return handle;
}

ort::Handle<ort::OrtSession> Engine::load(const Runtime& runtime, const EngineOptions& wanted) {
  context_.throw_if_cancelled();
  const ort::Api& api = library_->api();
  const auto options = make_options(runtime, wanted);
  try {
    if (!model_.path().empty()) {
      return library_->create(api.ReleaseSession, api.CreateSession, library_->env(),
                              model_.path().c_str(), options.get());
    }
    add_weights_in_memory(api, options.get(), model_);
    const auto& graph = ModelAccess::files(model_).graph_bytes;
    return library_->create(api.ReleaseSession, api.CreateSessionFromArray, library_->env(),
                            graph.data(), graph.size(), options.get());
  } catch (const Error& error) {
    throw Error(ErrorCode::invalid_model,
                fmt::format("ONNX Runtime {} cannot load `{}`", library_->version(), model_.name()),
                error.cause(),
                "`ortune inspect` shows its opsets and operators; try `--optimization none`, or "
                "export it again");
  }
}

void Engine::execute(const Tensors& inputs, std::span<const char* const> names,
                     std::span<ort::OrtValue*> results) const {
  check_inputs(model_.info(), inputs);
  const ort::Api& api = library_->api();
  try {
    const auto turn =
        one_at_a_time_ ? std::unique_lock(*one_at_a_time_) : std::unique_lock<std::mutex>();
    const Feed feed(*library_, model_.info(), inputs);
    api.check(api.Run(session_.get(), nullptr, feed.names.data(), feed.values.data(),
                      feed.values.size(), names.data(), names.size(), results.data()));
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("`{}` failed on these inputs", model_.name()),
                error.cause(),
                "check that their shapes agree with each other and with any output buffers, and "
                "that indices are in range");
  }
}

Tensors Engine::run(const Tensors& inputs, std::span<const std::string> outputs) const {
  if (outputs.empty()) outputs = all_outputs_;
  std::vector<const char*> names(outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    names[i] = require_output(model_.info(), outputs[i]).name.c_str();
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
  execute(inputs, names, raw);
  for (const auto& [name, tensor] : outputs) {
    if (const NamedTensor* input = find_named(inputs, name)) pass_through(*input, tensor);
  }
}

std::vector<std::vector<NodeRun>> Engine::end_profile() {
  const ort::Api& api = library_->api();
  char* name = nullptr;
  api.check(api.SessionEndProfiling(session_.get(), library_->allocator(), &name));
  const fs::path file = name;
  api.check(api.AllocatorFree(library_->allocator(), name));
  return parse_profile(read_file(file));
}

}  // namespace ortune
