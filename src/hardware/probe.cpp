#include "base/platform/system.h"
#include "base/worker_client.h"
#include "hardware/cgroup.h"
#include "hardware/description.h"
#include "hardware/devices.h"
#include "hardware/machine.h"
#include "hardware/nvml.h"
#include "ortune/error.h"

namespace ortune {
namespace {

void add_nvidia(const Context& context, Hardware& hardware) {
  constexpr double kTimeoutSeconds = 15;  // A GPU that is asleep takes seconds to answer.
  Json answer;
  try {
    answer = WorkerClient(context).call(kAskNvml, {}, kTimeoutSeconds);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::crashed && error.code() != ErrorCode::timeout) throw;
    answer = {{"nvidia_problem", error.cause()}};
  }
  hardware.nvidia_problem = answer.value("nvidia_problem", "");
  if (!answer.contains("gpus")) return;
  // The PCI bus lists all of the host's GPUs. The driver lists only those that this process can
  // use.
  hardware.nvidia_driver = answer.at("nvidia_driver");
  std::erase_if(hardware.gpus, [](const Gpu& gpu) { return gpu.vendor == Vendor::nvidia; });
  const std::vector<Gpu> gpus = answer.at("gpus");
  hardware.gpus.insert(hardware.gpus.begin(), gpus.begin(), gpus.end());
}

bool hides_every_gpu() {
  constexpr const char* kName = "CUDA_VISIBLE_DEVICES";
  // An empty value also hides every GPU.
  return platform::has_variable(kName) && platform::get_variable(kName).value_or("-")[0] == '-';
}

}  // namespace

Hardware Hardware::probe(const Context& context) {
  const CgroupLimits limits = read_cgroup_limits();
  Hardware hardware{.machine = probe_machine(),
                    .system_version = platform::system_version(),
                    .physical_cores = ortune::physical_cores(),
                    .allowed_processors = platform::allowed_processors(),
                    .cpu_quota = limits.cpus,
                    .memory = platform::total_memory(),
                    .free_memory = usable_memory(),
                    .nvidia_hidden = hides_every_gpu()};
  // Version 1 of cgroups writes "no limit" as a huge number.
  if (limits.memory && *limits.memory < hardware.memory) hardware.memory_limit = limits.memory;
  read_devices(hardware);
  if (hardware.machine.platform == "macos-arm64") {
    hardware.gpus.push_back({.vendor = Vendor::apple, .name = hardware.machine.cpu});
  }
  add_nvidia(context, hardware);
  return hardware;
}

}  // namespace ortune
