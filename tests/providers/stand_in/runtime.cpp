// Stands in for a runtime that has every provider. It records what is asked of providers, and has a
// real runtime's CPU do the work. Variables:
//   STAND_IN_REAL     the real library        STAND_IN_VERSION  the version to claim
//   STAND_IN_RECORD   a file of JSON lines    STAND_IN_LACKS    names to leave out of its list
//   STAND_IN_FAULT    `start:NAME`, `idle` (takes no node), `wrong`, `slow`, `fast` or `compile`
//   STAND_IN_DEAD     a file: while it exists, every run on a provider fails with its first line

#include <dlfcn.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <thread>

#include "ort/api.h"

namespace {

using namespace ortune::ort;
using nlohmann::json;
using Names = const char* const*;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool has_fault(std::string_view fault) { return variable("STAND_IN_FAULT") == fault; }

void record(const json& call) {
  std::ofstream(variable("STAND_IN_RECORD"), std::ios::app) << call.dump() + '\n';
}

const ApiBase& real_base() {
  void* library = ::dlopen(variable("STAND_IN_REAL").c_str(), RTLD_NOW | RTLD_LOCAL);
  return *reinterpret_cast<const ApiBase* (*)()>(::dlsym(library, "OrtGetApiBase"))();
}

constexpr int kNewest = 24;
constexpr std::size_t kSlots = 415;

const Api& real() {
  static const Api api(real_base(), kNewest);
  return api;
}

OrtStatus* failure(const char* message) {
  const void* create_status = real_base().get_api(kNewest)[0];
  return reinterpret_cast<OrtStatus* (*)(int, const char*)>(const_cast<void*>(create_status))(
      1, message);
}

/// What the options that are being built have been given.
struct Pending {
  std::string provider;
  std::string context_file;
  OrtLoggingFunction log = nullptr;
  void* log_self = nullptr;
};

struct State {
  std::mutex mutex;
  Pending pending;
  std::map<const OrtSession*, bool> on_provider;
  bool registered = false;
};

State& state() {
  static State state;
  return state;
}

json pairs(Names keys, Names values, std::size_t count) {
  json object = json::object();
  for (std::size_t i = 0; i < count; ++i) object[keys[i]] = values[i];
  return object;
}

OrtStatus* append(const std::string& provider, const json& call) {
  record(call);
  if (has_fault("start:" + provider)) return failure("the stand-in refuses to start");
  if (state().pending.provider.empty()) state().pending.provider = provider;
  return nullptr;
}

template <class T>
void bind_struct(OrtStatus* (*&create)(T**), OrtStatus* (*&update)(T*, Names, Names, std::size_t),
                 OrtStatus* (*&add)(OrtSessionOptions*, const T*), void (*&release)(T*),
                 const char* provider) {
  static const std::string name = provider;
  create = [](T** made) -> OrtStatus* {
    static int token = 0;
    *made = reinterpret_cast<T*>(&token);
    record({"Create", name});
    return nullptr;
  };
  update = [](T*, Names keys, Names values, std::size_t count) -> OrtStatus* {
    record({"Update", name, pairs(keys, values, count)});
    return nullptr;
  };
  add = [](OrtSessionOptions*, const T*) { return append(name, {"Append", name}); };
  release = [](T*) { record({"Release", name}); };
}

void bind_providers(Api& api) {
  bind_struct(api.CreateCUDAProviderOptions, api.UpdateCUDAProviderOptions,
              api.SessionOptionsAppendExecutionProvider_CUDA_V2, api.ReleaseCUDAProviderOptions,
              "CUDA");
  bind_struct(api.CreateTensorRTProviderOptions, api.UpdateTensorRTProviderOptions,
              api.SessionOptionsAppendExecutionProvider_TensorRT_V2,
              api.ReleaseTensorRTProviderOptions, "Tensorrt");
  bind_struct(api.CreateCANNProviderOptions, api.UpdateCANNProviderOptions,
              api.SessionOptionsAppendExecutionProvider_CANN, api.ReleaseCANNProviderOptions,
              "CANN");
  bind_struct(api.CreateDnnlProviderOptions, api.UpdateDnnlProviderOptions,
              api.SessionOptionsAppendExecutionProvider_Dnnl, api.ReleaseDnnlProviderOptions,
              "Dnnl");
  api.SessionOptionsAppendExecutionProvider = [](OrtSessionOptions*, const char* name, Names keys,
                                                 Names values, std::size_t count) {
    return append(name, {"AppendByName", name, pairs(keys, values, count)});
  };
  api.SessionOptionsAppendExecutionProvider_OpenVINO_V2 = [](OrtSessionOptions*, Names keys,
                                                             Names values, std::size_t count) {
    return append("OpenVINO", {"AppendOpenVINO", pairs(keys, values, count)});
  };
  api.GetAvailableProviders = [](char*** names, int* count) -> OrtStatus* {
    static std::vector<const char*> all{"CoreMLExecutionProvider", "DmlExecutionProvider",
                                        "NnapiExecutionProvider",  "ArmNNExecutionProvider",
                                        "WebGpuExecutionProvider", "XnnpackExecutionProvider",
                                        "QNNExecutionProvider",    "CPUExecutionProvider"};
    std::erase_if(all, [](const char* name) {
      return variable("STAND_IN_LACKS").find(name) != std::string::npos;
    });
    *names = const_cast<char**>(all.data());
    *count = static_cast<int>(all.size());
    return nullptr;
  };
  api.ReleaseAvailableProviders = [](char**, int) -> OrtStatus* { return nullptr; };
}

/// A plugin offers a CPU and two GPUs; each device points to its index.
void bind_plugins(Api& api) {
  static constexpr std::array kIndices{0, 1, 2};
  static constexpr std::array kDevices{kIndices.data(), &kIndices[1], &kIndices[2]};
  api.RegisterExecutionProviderLibrary = [](OrtEnv*, const char*, const char* path) -> OrtStatus* {
    record({"Register", std::filesystem::path(path).filename().string()});
    state().registered = true;
    return nullptr;
  };
  api.UnregisterExecutionProviderLibrary = [](OrtEnv*, const char*) -> OrtStatus* {
    record({"Unregister"});
    state().registered = false;
    return nullptr;
  };
  api.GetEpDevices = [](const OrtEnv*, const OrtEpDevice* const** devices,
                        std::size_t* count) -> OrtStatus* {
    *devices = reinterpret_cast<const OrtEpDevice* const*>(kDevices.data());
    *count = state().registered ? kDevices.size() : 0;
    return nullptr;
  };
  api.EpDevice_EpName = [](const OrtEpDevice*) { return "Acme"; };
  api.EpDevice_Device = [](const OrtEpDevice* device) {
    return reinterpret_cast<const OrtHardwareDevice*>(device);
  };
  api.HardwareDevice_Type = [](const OrtHardwareDevice* device) {
    return *reinterpret_cast<const int*>(device) == 0 ? OrtHardwareDeviceType_CPU
                                                      : OrtHardwareDeviceType_GPU;
  };
  api.SessionOptionsAppendExecutionProvider_V2 = [](OrtSessionOptions*, OrtEnv*,
                                                    const OrtEpDevice* const* devices, std::size_t,
                                                    Names keys, Names values, std::size_t count) {
    return append("Acme", {"AppendDevice", *reinterpret_cast<const int*>(devices[0]),
                           pairs(keys, values, count)});
  };
}

void bind_options(Api& api) {
  api.SetUserLoggingFunction = [](OrtSessionOptions*, OrtLoggingFunction log,
                                  void* self) -> OrtStatus* {
    state().pending = {.log = log, .log_self = self};
    return nullptr;
  };
  api.SetSessionLogSeverityLevel = [](OrtSessionOptions*, int) -> OrtStatus* { return nullptr; };
  api.AddSessionConfigEntry = [](OrtSessionOptions* options, const char* key,
                                 const char* value) -> OrtStatus* {
    record({"Config", key, value});
    if (std::strcmp(key, "ep.context_file_path") == 0) state().pending.context_file = value;
    return std::string_view(key).starts_with("ep.")
               ? nullptr
               : real().AddSessionConfigEntry(options, key, value);
  };
  api.DisableMemPattern = [](OrtSessionOptions* options) {
    record({"DisableMemPattern"});
    return real().DisableMemPattern(options);
  };
  api.AddFreeDimensionOverrideByName = [](OrtSessionOptions* options, const char* name,
                                          std::int64_t size) {
    record({"FixDimension", name, size});
    return real().AddFreeDimensionOverrideByName(options, name, size);
  };
  api.CreateSession = [](const OrtEnv* env, const char* path, const OrtSessionOptions* options,
                         OrtSession** session) {
    record({"CreateSession", path});
    record({"Tf32Override", variable("NVIDIA_TF32_OVERRIDE")});
    const Pending& pending = state().pending;
    if (!pending.provider.empty() && has_fault("compile")) {
      std::this_thread::sleep_for(std::chrono::minutes(1));
    }
    if (!pending.context_file.empty()) std::filesystem::copy_file(path, pending.context_file);
    const std::string line =
        "All nodes placed on [" +
        (pending.provider.empty() || has_fault("idle") ? "CPU" : pending.provider) +
        "ExecutionProvider].";
    pending.log(pending.log_self, ORT_LOGGING_LEVEL_VERBOSE, "", "", "", line.c_str());
    OrtStatus* status = real().CreateSession(env, path, options, session);
    const std::scoped_lock lock(state().mutex);
    state().on_provider[*session] = !pending.provider.empty();
    return status;
  };
}

/// Returns the failure of a device that has died.
OrtStatus* pace(const OrtSession* session) {
  std::unique_lock lock(state().mutex);
  const bool on_provider = state().on_provider[session];
  lock.unlock();
  if (has_fault(on_provider ? "slow" : "fast")) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  std::string message;
  const bool dead = on_provider && std::getline(std::ifstream(variable("STAND_IN_DEAD")), message);
  return dead ? failure(message.c_str()) : nullptr;
}

void* address_of(const OrtValue* value) {
  void* address = nullptr;
  real().check(real().GetTensorMutableData(const_cast<OrtValue*>(value), &address));
  return address;
}

/// Whether a batch is more than the device has memory for.
bool has_too_many_rows(const OrtValue* value) {
  const std::string most = variable("STAND_IN_MOST_ROWS");
  if (most.empty()) return false;
  OrtTensorTypeAndShapeInfo* info = nullptr;
  std::int64_t rows = 0;
  real().check(real().GetTensorTypeAndShape(value, &info));
  real().check(real().GetDimensions(info, &rows, 1));
  real().ReleaseTensorTypeAndShapeInfo(info);
  return rows > std::stoll(most);
}

void bind_runs(Api& api) {
  api.CreateMemoryInfo = [](const char* name, OrtAllocatorType type, int device, OrtMemType kind,
                            OrtMemoryInfo** info) {
    record({"DeviceMemory", name, device});
    return real().CreateCpuMemoryInfo(type, kind, info);
  };
  api.MemoryInfoGetDeviceType = [](const OrtMemoryInfo*, OrtMemoryInfoDeviceType* type) {
    *type = OrtMemoryInfoDeviceType{1};
  };
  api.AddRunConfigEntry = [](OrtRunOptions*, const char* key, const char* value) -> OrtStatus* {
    record({"RunConfig", key, value});
    return nullptr;
  };
  api.BindInput = [](OrtIoBinding* binding, const char* name, const OrtValue* value) {
    record({"BindInput", name, reinterpret_cast<std::uintptr_t>(address_of(value))});
    // The first input of the test's models is of floats, and a changed one changes the outputs.
    if (has_fault("wrong")) *static_cast<float*>(address_of(value)) += 1;
    if (has_too_many_rows(value)) return failure("Failed to allocate memory for requested buffer");
    return real().BindInput(binding, name, value);
  };
  api.RunWithBinding = [](OrtSession* session, const OrtRunOptions* options,
                          const OrtIoBinding* binding) {
    if (OrtStatus* status = pace(session)) return status;
    record({"Tf32Override", variable("NVIDIA_TF32_OVERRIDE")});
    return real().RunWithBinding(session, options, binding);
  };
  api.Run = [](OrtSession* session, const OrtRunOptions* options, Names names,
               const OrtValue* const* inputs, std::size_t count, Names wanted, std::size_t outputs,
               OrtValue** results) {
    if (OrtStatus* status = pace(session)) return status;
    return real().Run(session, options, names, inputs, count, wanted, outputs, results);
  };
}

/// Entries that are newer than the claimed version are traps, as what lies past a real table is.
const void* const* table_for(std::uint32_t version) {
  static std::array<const void*, kSlots> table{};
  std::copy_n(real_base().get_api(kNewest), kSlots, table.begin());
  Api api = real();
  for (const auto bind : {bind_providers, bind_plugins, bind_options, bind_runs}) bind(api);
#define ORTUNE_ORT_ENTRY(name, slot, since, ...)                                \
  table.at(slot) = version >= (since) ? reinterpret_cast<const void*>(api.name) \
                                      : reinterpret_cast<const void*>(&std::abort);
#include "ort/api_table.inc"
#undef ORTUNE_ORT_ENTRY
  return table.data();
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are ONNX Runtime's.
#pragma GCC visibility push(default)
extern "C" {

const ApiBase* OrtGetApiBase() {
  static constexpr ApiBase kBase{table_for,
                                 []() -> const char* { return std::getenv("STAND_IN_VERSION"); }};
  return &kBase;
}

OrtStatus* OrtSessionOptionsAppendExecutionProvider_CoreML(OrtSessionOptions* /*options*/,
                                                           std::uint32_t flags) {
  return append("CoreML", {"Symbol", "CoreML", flags});
}

OrtStatus* OrtSessionOptionsAppendExecutionProvider_Nnapi(OrtSessionOptions* /*options*/,
                                                          std::uint32_t flags) {
  return append("Nnapi", {"Symbol", "Nnapi", flags});
}

OrtStatus* OrtSessionOptionsAppendExecutionProvider_MIGraphX(OrtSessionOptions* /*options*/,
                                                             int device) {
  return append("MIGraphX", {"Symbol", "MIGraphX", device});
}

OrtStatus* OrtSessionOptionsAppendExecutionProvider_ArmNN(OrtSessionOptions* /*options*/,
                                                          int arena) {
  return append("ArmNN", {"Symbol", "ArmNN", arena});
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
