#pragma once

// Machines that are described, and not at hand.

#include <string>
#include <utility>

#include "ortune/hardware.h"

namespace ortune::test {

inline Hardware machine(std::string platform = "linux-x64", std::string system_version = "") {
  return {.machine = {.platform = std::move(platform)},
          .system_version = std::move(system_version)};
}

inline Hardware with_gpu(Vendor vendor, std::string platform = "linux-x64") {
  Hardware hardware = machine(std::move(platform));
  hardware.gpus = {{.vendor = vendor, .name = "the GPU"}};
  return hardware;
}

inline Hardware nvidia(std::string capability, std::string driver,
                       std::string platform = "linux-x64") {
  Hardware hardware = with_gpu(Vendor::nvidia, std::move(platform));
  hardware.gpus[0].compute_capability = std::move(capability);
  hardware.nvidia_driver = std::move(driver);
  return hardware;
}

}  // namespace ortune::test
