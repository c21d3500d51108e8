#include "engine/attach.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "base/platform/library.h"
#include "base/platform/system.h"
#include "base/strings.h"
#include "engine/diagnose.h"
#include "engine/engine_options.h"
#include "engine/provider_source.h"
#include "engine/runtime_access.h"
#include "ortune/error.h"
#include "providers/wiring.h"
#include "runtimes/flavours.h"
#include "runtimes/lease.h"

namespace ortune {
namespace {

struct OptionArrays {
  explicit OptionArrays(const std::map<std::string, std::string>& options) {
    for (const auto& [key, value] : options) {
      keys.push_back(key.c_str());
      values.push_back(value.c_str());
    }
  }

  std::vector<const char*> keys;
  std::vector<const char*> values;
};

/// Sets all keys in one Update call, because a second call would reset those of the first.
template <class T, class Update, class Append>
void append_struct(const ort::Library& library, ort::OrtSessionOptions* options,
                   const OptionArrays& arrays, ort::OrtStatus* (*create)(T**), Update update,
                   Append append, void (*release)(T*)) {
  const auto made = library.create(release, create);
  library.api().check(
      update(made.get(), arrays.keys.data(), arrays.values.data(), arrays.keys.size()));
  library.api().check(append(options, made.get()));
}

void append_by_symbol(const ort::Library& library, ort::OrtSessionOptions* options,
                      std::string_view suffix, std::uint32_t argument) {
  const std::string name = fmt::format("OrtSessionOptionsAppendExecutionProvider_{}", suffix);
  void* function = platform::load_symbol(library.path(), name.c_str());
  if (function == nullptr) {
    throw Error(ErrorCode::runtime, {}, fmt::format("the runtime does not export `{}`", name));
  }
  library.api().check(reinterpret_cast<ort::OrtStatus* (*)(ort::OrtSessionOptions*, std::uint32_t)>(
      function)(options, argument));
}

std::string_view kind_of(const ort::Api& api, const ort::OrtEpDevice* device) {
  const auto type = api.HardwareDevice_Type(api.EpDevice_Device(device));
  if (type == ort::OrtHardwareDeviceType_NPU) return "NPU";
  return type == ort::OrtHardwareDeviceType_GPU ? "GPU" : "CPU";
}

const ort::OrtEpDevice* pick_device(const ort::Library& library, const ProviderChoice& provider,
                                    const std::filesystem::path& plugin) {
  const ort::Api& api = library.api();
  std::vector<const ort::OrtEpDevice*> devices = library.plugin_devices(plugin);
  std::vector<std::string> offered;
  offered.reserve(devices.size());
  for (const auto* device : devices) {
    offered.push_back(fmt::format("{} {}", api.EpDevice_EpName(device), kind_of(api, device)));
  }

  const std::vector<std::string> kind =
      split(provider.value_of(Role::device_kind), '.');  // As in `GPU.1`.
  std::string name = provider.value_of(Role::plugin_name);
  if (name.empty() && !devices.empty()) name = api.EpDevice_EpName(devices[0]);
  std::erase_if(devices, [&](const auto* device) {
    return name != api.EpDevice_EpName(device) ||
           (!kind[0].empty() && kind[0] != kind_of(api, device));
  });
  std::ranges::stable_partition(devices,
                                [&](const auto* device) { return kind_of(api, device) != "CPU"; });
  const std::size_t index =
      parse_integer<std::size_t>(kind.size() > 1 ? kind[1] : provider.value_of(Role::device_index))
          .value_or(0);
  if (index < devices.size()) return devices[index];
  throw Error(ErrorCode::runtime, {},
              offered.empty() ? "the plugin loads, but offers no device on this machine"
                              : fmt::format("the plugin has no such device; it offers {}",
                                            quoted_list(offered)));
}

/// Makes the C API calls that add a provider. `plugin` is used by Route::plugin.
void append_provider(const ort::Library& library, ort::OrtSessionOptions* options,
                     const ProviderChoice& provider, const Wiring& wiring,
                     const std::filesystem::path& plugin) {
  const ort::Api& api = library.api();
  for (const auto& [key, value] : wiring.config) {
    api.check(api.AddSessionConfigEntry(options, key.c_str(), value.c_str()));
  }
  const OptionArrays arrays(wiring.options);
  const auto& [keys, values] = arrays;
  switch (wiring.route) {
    case Route::none: break;
    case Route::by_name:
      api.check(api.SessionOptionsAppendExecutionProvider(
          options, std::string(provider.spec->short_name).c_str(), keys.data(), values.data(),
          keys.size()));
      break;
    case Route::cuda:
      append_struct(
          library, options, arrays, api.CreateCUDAProviderOptions, api.UpdateCUDAProviderOptions,
          api.SessionOptionsAppendExecutionProvider_CUDA_V2, api.ReleaseCUDAProviderOptions);
      break;
    case Route::tensorrt:
      append_struct(library, options, arrays, api.CreateTensorRTProviderOptions,
                    api.UpdateTensorRTProviderOptions,
                    api.SessionOptionsAppendExecutionProvider_TensorRT_V2,
                    api.ReleaseTensorRTProviderOptions);
      break;
    case Route::cann:
      append_struct(library, options, arrays, api.CreateCANNProviderOptions,
                    api.UpdateCANNProviderOptions, api.SessionOptionsAppendExecutionProvider_CANN,
                    api.ReleaseCANNProviderOptions);
      break;
    case Route::dnnl:
      append_struct(library, options, arrays, api.CreateDnnlProviderOptions,
                    api.UpdateDnnlProviderOptions, api.SessionOptionsAppendExecutionProvider_Dnnl,
                    api.ReleaseDnnlProviderOptions);
      break;
    case Route::openvino:
      api.check(api.SessionOptionsAppendExecutionProvider_OpenVINO_V2(options, keys.data(),
                                                                      values.data(), keys.size()));
      break;
    case Route::symbol:
      append_by_symbol(library, options, provider.spec->symbol, wiring.argument);
      break;
    case Route::plugin: {
      const ort::OrtEpDevice* device = pick_device(library, provider, plugin);
      api.check(api.SessionOptionsAppendExecutionProvider_V2(
          options, library.env(), &device, 1, keys.data(), values.data(), keys.size()));
    }
  }
}

[[noreturn]] void throw_cannot_start(const ProviderChoice& provider, std::string cause,
                                     std::string hint) {
  throw ProviderError(provider,
                      fmt::format("the provider `{}` could not start", provider.spec->name),
                      std::move(cause), std::move(hint), ProviderError::Reason::cannot_start);
}

[[noreturn]] void reject(const Context& context, const ProviderChoice& provider,
                         const Evidence& evidence) {
  const ProviderReport report = diagnose(Hardware::probe(context), *provider.spec, evidence);
  throw_cannot_start(provider, report.reason, report.remedy);
}

/// Allows only one runtime per process to load provider libraries. They find their runtime through
/// one global symbol, so those of a second runtime would call into the first.
void claim_provider_libraries(const Runtime& runtime, const ProviderChoice& provider) {
  static std::mutex mutex;
  static std::pair<std::filesystem::path, std::string> owner;
  const std::scoped_lock lock(mutex);
  if (owner.first.empty()) {
    // Python's `onnxruntime` loads this library, which holds that symbol, as it is imported.
    const auto host = platform::loaded_library(provider_library_name("shared", platform::name()));
    std::error_code ignored;
    if (!host.empty() &&
        !std::filesystem::equivalent(host.parent_path(), runtime.path().parent_path(), ignored)) {
      throw_cannot_start(
          provider,
          fmt::format("another ONNX Runtime in this process has loaded `{}`", host.string()),
          "use a process for each; in Python, do not import `onnxruntime`, or call "
          "ortune.onnxruntime.install() first");
    }
    owner = {runtime.path(), runtime.id()};
  }
  if (owner.first == runtime.path()) return;
  throw_cannot_start(
      provider,
      fmt::format(
          "this process has loaded the provider libraries of {}, so it cannot load those of {}",
          owner.second, runtime.id()),
      "use one of the two, or a process for each");
}

}  // namespace

void attach_provider(const Context& context, const Runtime& runtime,
                     ort::OrtSessionOptions* options, const ProviderChoice& provider,
                     const Supplied& supplied) {
  const ort::Library& library = *RuntimeAccess::library(runtime);
  Evidence evidence{.runtime = runtime.id()};
  const auto source = find_source(context, provider, RuntimeAccess::installed(runtime));
  if (!source) reject(context, provider, evidence);
  evidence.source = source->build;
  const Wiring wiring = wire(provider, library.api_version(), source->as_plugin, supplied);

  const Needs needs = needs_of(*provider.spec, *source);
  if (!needs.library.empty() || !needs.driver.empty()) {
    evidence.dependencies = find_dependencies(needs, library_folders(context));
  }
  // Load the driver first. Only the loader can tell whether it works, and a toolkit is slow to
  // load.
  if (std::string failure = needs.driver.empty() ? "" : platform::preload(needs.driver);
      !failure.empty()) {
    evidence.failure = std::move(failure);
    reject(context, provider, evidence);
  }
  if (source->build.kind() == RuntimeKind::plugin) hold(context, source->library.parent_path());
  if (!source->library.empty() && !source->as_plugin) claim_provider_libraries(runtime, provider);

  preload(context, evidence.dependencies.libraries);
  try {
    append_provider(library, options, provider, wiring, source->library);
  } catch (const Error& error) {
    evidence.failure = error.cause();
    reject(context, provider, evidence);
  }
}

}  // namespace ortune
