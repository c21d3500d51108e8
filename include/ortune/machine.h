#pragma once

#include <string>
#include <vector>

namespace ortune {

/// The machine that a plan was timed on. Its settings apply only where every field is equal.
struct Machine {
  std::string platform;
  std::string cpu;
  std::vector<std::string> features;
  int cores = 0;  ///< The minimum of physical cores, the affinity mask and the cgroup quota.

  friend bool operator==(const Machine&, const Machine&) = default;
};

}  // namespace ortune
