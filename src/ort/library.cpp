#include "ort/library.h"

#include <fmt/format.h>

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

/// The environment is shared between contexts, so only sessions have somewhere to log to.
void discard_log(void* /*self*/, OrtLoggingLevel /*severity*/, const char* /*category*/,
                 const char* /*id*/, const char* /*location*/, const char* /*message*/) {}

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
  return std::make_shared<const Library>(base, version, minor);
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

Library::Library(const ApiBase& base, std::string version, int api_version)
    : api_(base, api_version),
      version_(std::move(version)),
      env_(create(api_.ReleaseEnv, api_.CreateEnvWithCustomLogger, discard_log, nullptr,
                  ORT_LOGGING_LEVEL_FATAL, "ortune")),
      host_memory_(create(api_.ReleaseMemoryInfo, api_.CreateCpuMemoryInfo, OrtDeviceAllocator,
                          OrtMemTypeDefault)) {
  api_.check(api_.GetAllocatorWithDefaultOptions(&allocator_));
  if (platform::get_variable(kTelemetrySwitch) != "0") {
    api_.check(api_.DisableTelemetryEvents(env_.get()));
  }
}

}  // namespace ortune::ort
