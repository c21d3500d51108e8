#include "hardware/machine.h"

#include <cpuinfo.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/platform/system.h"
#include "hardware/cgroup.h"

namespace ortune {
namespace {

/// The instruction sets by which ONNX Runtime picks its kernels. Plans record these names.
std::vector<std::string> cpu_features() {
  const auto known = std::to_array<std::pair<const char*, bool>>({
      {"avx", cpuinfo_has_x86_avx()},
      {"avx2", cpuinfo_has_x86_avx2()},
      {"fma", cpuinfo_has_x86_fma3()},
      {"avx_vnni", cpuinfo_has_x86_avx2() && platform::has_avx_vnni()},
      {"avx512f", cpuinfo_has_x86_avx512f()},
      {"avx512_vnni", cpuinfo_has_x86_avx512vnni()},
      {"avx512_bf16", cpuinfo_has_x86_avx512bf16()},
      {"neon", cpuinfo_has_arm_neon()},
      {"neon_dot", cpuinfo_has_arm_neon_dot()},
      {"neon_fp16", cpuinfo_has_arm_neon_fp16_arith()},
      {"sve", cpuinfo_has_arm_sve()},
  });
  std::vector<std::string> features;
  for (const auto& [name, present] : known) {
    if (present) features.emplace_back(name);
  }
  return features;
}

}  // namespace

int physical_cores() {
  return cpuinfo_initialize() ? static_cast<int>(cpuinfo_get_cores_count())
                              : platform::allowed_processors();
}

int usable_cores(int physical, int allowed, std::optional<double> quota) {
  const int cores = std::min(physical, allowed);
  // Rounded down: a thread beyond the quota gets the whole process throttled.
  return std::max(1, static_cast<int>(std::min<double>(cores, quota.value_or(cores))));
}

Machine probe_machine() {
  Machine machine{.platform = std::string(platform::name()),
                  .cores = usable_cores(physical_cores(), platform::allowed_processors(),
                                        read_cgroup_limits().cpus)};
  if (cpuinfo_initialize()) {
    machine.cpu = std::data(cpuinfo_get_package(0)->name);
    machine.features = cpu_features();
  }
  return machine;
}

bool has_avx512bw() { return cpuinfo_initialize() && cpuinfo_has_x86_avx512bw(); }

bool is_confined() {
  return cpuinfo_initialize() &&
         std::cmp_less(platform::allowed_processors(), cpuinfo_get_processors_count());
}

std::uint64_t usable_memory() {
  const std::uint64_t free = platform::free_memory();
  return std::min(free, read_cgroup_limits().memory.value_or(free));
}

}  // namespace ortune
