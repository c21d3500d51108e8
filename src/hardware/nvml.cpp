#include "hardware/nvml.h"

#include <fmt/format.h>

#include <array>

#include "base/platform/library.h"
#include "base/platform/system.h"
#include "hardware/description.h"

namespace ortune {
namespace {

constexpr int kSuccess = 0;
constexpr int kFunctionNotFound = 13;
constexpr unsigned kTextSize = 96;

template <class Result, class... Arguments>
Result call_or(Result absent, const char* name, Arguments... arguments) {
  const bool windows = platform::name().starts_with("windows");
  void* function = platform::system_symbol(windows ? "nvml.dll" : "libnvidia-ml.so.1", name);
  return function == nullptr ? absent
                             : reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

template <class... Arguments>
int call(const char* name, Arguments... arguments) {
  return call_or(kFunctionNotFound, name, arguments...);
}

Gpu describe(void* device) {
  std::array<char, kTextSize + 1> name{};
  call("nvmlDeviceGetName", device, name.data(), kTextSize);
  std::array<unsigned long long, 3> memory{};  // Total, free and used.
  call("nvmlDeviceGetMemoryInfo", device, memory.data());
  Gpu gpu{.vendor = Vendor::nvidia,
          .name = name.data(),
          .memory = memory[0],
          .kernel_driver = "nvidia"};
  int major = 0;
  int minor = 0;
  if (call("nvmlDeviceGetCudaComputeCapability", device, &major, &minor) == kSuccess) {
    gpu.compute_capability = fmt::format("{}.{}", major, minor);
  }
  return gpu;
}

}  // namespace

Json ask_nvml() {
  const int status = call("nvmlInit_v2");
  if (status == kFunctionNotFound) return Json::object();
  if (status != kSuccess) {
    return {{"nvidia_problem", call_or<const char*>("unknown error", "nvmlErrorString", status)}};
  }
  std::array<char, kTextSize + 1> version{};
  call("nvmlSystemGetDriverVersion", version.data(), kTextSize);
  unsigned count = 0;
  call("nvmlDeviceGetCount_v2", &count);
  std::vector<Gpu> gpus;
  for (unsigned i = 0; i < count; ++i) {
    void* device = nullptr;
    if (call("nvmlDeviceGetHandleByIndex_v2", i, &device) == kSuccess) {
      gpus.push_back(describe(device));
    }
  }
  call("nvmlShutdown");
  return {{"nvidia_driver", version.data()}, {"gpus", gpus}};
}

}  // namespace ortune
