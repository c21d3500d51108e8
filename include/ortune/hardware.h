#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/context.h"
#include "ortune/export.h"
#include "ortune/machine.h"

namespace ortune {

enum class Vendor { nvidia, amd, intel, apple, qualcomm, huawei, other };

ORTUNE_API std::string_view to_string(Vendor vendor) noexcept;

/// A GPU, or an accelerator such as an NPU.
struct Gpu {
  Vendor vendor = Vendor::other;
  std::string name;
  std::uint64_t memory = 0;        ///< 0 when unknown.
  std::string compute_capability;  ///< Such as `8.6`. Needs a working NVIDIA driver.
  std::string kernel_driver;       ///< Such as `nvidia`, `nouveau` or `amdgpu`.
};

/// A description of a machine. It can be saved and used to choose a runtime on another machine.
struct ORTUNE_API Hardware {
  /// Describes this machine. NVIDIA's driver is queried in a child process, so a crash or hang only
  /// sets `nvidia_problem`.
  static Hardware probe(const Context& context);
  /// Reads what to_json() or `ortune doctor --json` wrote.
  static Hardware load(const std::filesystem::path& path);
  [[nodiscard]] std::string to_json() const;

  Machine machine;
  std::string system_version;  ///< The version of glibc on Linux, or of the operating system.
  bool container = false;

  int physical_cores = 0;
  int allowed_processors = 0;       ///< Logical processors in the affinity mask.
  std::optional<double> cpu_quota;  ///< The cgroup's CPU limit, in processors.
  std::uint64_t memory = 0;
  std::uint64_t free_memory = 0;
  std::optional<std::uint64_t> memory_limit;  ///< The cgroup's memory limit.

  std::vector<Gpu> gpus;
  std::string nvidia_driver;   ///< The driver's version.
  std::string nvidia_problem;  ///< Why an installed driver does not respond.
  bool nvidia_hidden = false;  ///< CUDA_VISIBLE_DEVICES hides every GPU.
  std::string rocm;            ///< The ROCm version.
};

}  // namespace ortune
