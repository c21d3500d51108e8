#pragma once

#include <string>
#include <vector>

namespace ortune {

/// What a plan's settings were timed on. They are used only where all of it is the same.
struct Machine {
  std::string platform;
  std::string cpu;
  std::vector<std::string> features;
  int cores = 0;  ///< The least of physical cores, affinity and cgroup quota.

  friend bool operator==(const Machine&, const Machine&) = default;
};

}  // namespace ortune
