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
  std::string compute_capability;  ///< NVIDIA's, such as `8.6`. Only its driver can tell.
  std::string kernel_driver;       ///< Such as `nvidia`, `nouveau` or `amdgpu`.
};

/// A machine as plain data, so that one can be described and reasoned about on another.
struct ORTUNE_API Hardware {
  /// A driver that crashes or hangs shows as `nvidia_problem`; it cannot harm this process.
  static Hardware probe(const Context& context);
  /// Reads what to_json() or `ortune doctor --json` wrote.
  static Hardware load(const std::filesystem::path& path);
  [[nodiscard]] std::string to_json() const;

  Machine machine;
  std::string system_version;  ///< Of glibc on Linux, and of macOS.
  bool container = false;

  int physical_cores = 0;
  int allowed_processors = 0;       ///< Logical ones, by the affinity mask.
  std::optional<double> cpu_quota;  ///< The cgroup's, in processors.
  std::uint64_t memory = 0;
  std::uint64_t free_memory = 0;
  std::optional<std::uint64_t> memory_limit;  ///< The cgroup's.

  std::vector<Gpu> gpus;
  std::string nvidia_driver;   ///< Its version.
  std::string nvidia_problem;  ///< Why a driver that is installed does not answer.
  bool nvidia_hidden = false;  ///< CUDA_VISIBLE_DEVICES hides every GPU.
  std::string rocm;            ///< Its version.
};

}  // namespace ortune
