#include "hardware/cgroup.h"

#include <algorithm>
#include <fstream>
#include <string>

#include "base/files.h"
#include "base/strings.h"

namespace ortune {
namespace {

/// Word `index` of a file, if it is a number. No limit is written `max` or `-1`.
std::optional<std::uint64_t> read_number(const fs::path& path, int index = 0) {
  std::ifstream file(path);
  std::string word;
  for (int i = 0; i <= index; ++i) {
    if (!(file >> word)) return std::nullopt;
  }
  return parse_integer<std::uint64_t>(word);
}

template <class T>
void tighten(std::optional<T>& limit, std::optional<T> value) {
  if (value && (!limit || *value < *limit)) limit = value;
}

std::optional<double> share(std::optional<std::uint64_t> quota,
                            std::optional<std::uint64_t> period) {
  if (!quota || !period || *period == 0) return std::nullopt;
  return static_cast<double>(*quota) / static_cast<double>(*period);
}

void apply_group(const fs::path& folder, CgroupLimits& limits) {
  tighten(limits.cpus, share(read_number(folder / "cpu.max"), read_number(folder / "cpu.max", 1)));
  tighten(limits.cpus, share(read_number(folder / "cpu.cfs_quota_us"),
                             read_number(folder / "cpu.cfs_period_us")));
  tighten(limits.memory, read_number(folder / "memory.max"));
  tighten(limits.memory, read_number(folder / "memory.limit_in_bytes"));
}

}  // namespace

CgroupLimits read_cgroup_limits(const fs::path& root) {
  CgroupLimits limits;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const auto fields = split(line, ':');  // id:controllers:path
    if (fields.size() < 3) continue;
    const std::string& controllers = fields[1];
    const bool relevant = controllers.empty() || controllers == "memory" ||
                          std::ranges::count(split(controllers, ','), "cpu") > 0;
    if (!relevant) continue;
    // A container may see its own group at the top of the mount, so start there.
    fs::path folder = root / "sys/fs/cgroup" / controllers;
    apply_group(folder, limits);
    for (const fs::path& part : fs::path(fields[2]).relative_path()) {
      apply_group(folder /= part, limits);
    }
  }
  return limits;
}

}  // namespace ortune
