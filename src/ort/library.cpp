#include "ort/library.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "base/platform/library.h"
#include "base/platform/system.h"
#include "base/strings.h"
#include "ortune/error.h"

namespace ortune::ort {
namespace {

constexpr const char* kTelemetrySwitch = "ORT_DISABLE_TELEMETRY";

/// The environment is shared between contexts, so its log is dropped. Each session has its own log.
void discard_log(void* /*self*/, OrtLoggingLevel /*severity*/, const char* /*category*/,
                 const char* /*id*/, const char* /*location*/, const char* /*message*/) {}

/// The name to register a plugin under. Some plugins use it as their provider's name.
std::string registration_of(const std::filesystem::path& plugin) { return plugin.stem().string(); }

std::shared_ptr<const Library> open_library(const std::filesystem::path& path) {
  // Official builds upload telemetry from 1.29 on. Only this variable stops the first event.
  if (!platform::get_variable(kTelemetrySwitch)) platform::set_variable(kTelemetrySwitch, "1");

  const auto reject = [&](const std::string& cause) {
    return Error(ErrorCode::runtime, fmt::format("cannot use `{}` as a runtime", path.string()),
                 cause, "pass a libonnxruntime of version 1.20 or newer, or leave out `--runtime`");
  };
  void* entry = platform::load_symbol(path, "OrtGetApiBase");
  if (entry == nullptr) throw reject("it does not export `OrtGetApiBase`");
  const ApiBase& base = *reinterpret_cast<const ApiBase* (*)()>(entry)();
  const std::string version = base.get_version();
  const auto parts = split(version, '.');
  const int minor = parts.size() >= 2 ? parse_integer<int>(parts[1]).value_or(0) : 0;
  if (parts[0] != "1" || minor < kOldestVersion) throw reject("its version is " + version);
  return std::make_shared<const Library>(base, path, version, minor);
}

}  // namespace

std::shared_ptr<const Library> Library::load(const std::filesystem::path& path) {
  static std::mutex mutex;
  static std::map<std::filesystem::path, std::weak_ptr<const Library>> loaded;
  const std::scoped_lock lock(mutex);
  auto library = loaded[path].lock();
  if (!library) loaded[path] = library = open_library(path);
  return library;
}

Library::Library(const ApiBase& base, std::filesystem::path path, std::string version,
                 int api_version)
    : api_(base, api_version),
      path_(std::move(path)),
      version_(std::move(version)),
      api_version_(api_version),
      host_memory_(create(api_.ReleaseMemoryInfo, api_.CreateCpuMemoryInfo, OrtDeviceAllocator,
                          OrtMemTypeDefault)) {
  make_environment(std::nullopt);
  api_.check(api_.GetAllocatorWithDefaultOptions(&allocator_));
}

void Library::make_environment(const std::optional<ThreadPool>& pool) const {
  env_.reset();
  pool_.reset();
  if (pool) {
    const auto options = create(api_.ReleaseThreadingOptions, api_.CreateThreadingOptions);
    api_.check(api_.SetGlobalIntraOpNumThreads(options.get(), pool->threads));
    api_.check(api_.SetGlobalInterOpNumThreads(options.get(), 1));
    api_.check(api_.SetGlobalSpinControl(options.get(), pool->spinning ? 1 : 0));
    env_ = create(api_.ReleaseEnv, api_.CreateEnvWithCustomLoggerAndGlobalThreadPools, discard_log,
                  nullptr, ORT_LOGGING_LEVEL_FATAL, "ortune", options.get());
  } else {
    env_ = create(api_.ReleaseEnv, api_.CreateEnvWithCustomLogger, discard_log, nullptr,
                  ORT_LOGGING_LEVEL_FATAL, "ortune");
  }
  pool_ = pool;
  if (platform::get_variable(kTelemetrySwitch) != "0") {
    api_.check(api_.DisableTelemetryEvents(env_.get()));
  }
}

EnvironmentLease Library::lease(const std::optional<ThreadPool>& pool) const {
  const std::scoped_lock lock(mutex_);
  const bool unused = env_.use_count() == 1 && plugins_.empty();
  if (!env_ || (pool && pool != pool_ && unused)) make_environment(pool);
  return {env_, pool && pool == pool_};
}

Library::~Library() {
  for (const auto& [plugin, devices] : plugins_) {
    OrtStatus* status =
        api_.UnregisterExecutionProviderLibrary(env(), registration_of(plugin).c_str());
    if (status != nullptr) api_.ReleaseStatus(status);
  }
}

std::vector<std::string> Library::providers() const {
  char** names = nullptr;
  int count = 0;
  api_.check(api_.GetAvailableProviders(&names, &count));
  std::vector<std::string> providers(names, names + count);
  api_.check(api_.ReleaseAvailableProviders(names, count));
  return providers;
}

std::vector<const OrtEpDevice*> Library::devices() const {
  const OrtEpDevice* const* all = nullptr;
  std::size_t count = 0;
  api_.check(api_.GetEpDevices(env(), &all, &count));
  return {all, all + count};
}

std::vector<const OrtEpDevice*> Library::plugin_devices(const std::filesystem::path& plugin) const {
  const std::scoped_lock lock(mutex_);
  if (const auto known = plugins_.find(plugin); known != plugins_.end()) return known->second;
  const std::vector<const OrtEpDevice*> before = devices();
  api_.check(api_.RegisterExecutionProviderLibrary(env(), registration_of(plugin).c_str(),
                                                   plugin.c_str()));
  std::vector<const OrtEpDevice*> added = devices();
  std::erase_if(added,
                [&](const OrtEpDevice* device) { return std::ranges::count(before, device) > 0; });
  return plugins_[plugin] = added;
}

}  // namespace ortune::ort
