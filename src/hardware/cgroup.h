#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace ortune {

struct CgroupLimits {
  std::optional<double> cpus;
  std::optional<std::uint64_t> memory;
};

/// The tightest limits of this process's control groups and their ancestors, version 1 or 2.
/// `root` holds `proc/` and `sys/`.
CgroupLimits read_cgroup_limits(const std::filesystem::path& root = "/");

}  // namespace ortune
