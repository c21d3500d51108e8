#pragma once

#include <string>
#include <vector>

#include "runtimes/resolve.h"

namespace ortune {

struct InstallPlan {
  std::string platform;
  std::vector<InstallRequest> requests;
  std::vector<std::string> reasons;
};

/// The builds that install_runtime() should fetch, except for NVIDIA's libraries.
InstallPlan plan_install(const Context& context, std::string_view spec,
                         const InstallOptions& options);

/// NVIDIA's libraries for a major version of CUDA.
std::vector<InstallRequest> plan_cuda_libraries(const Context& context, int cuda,
                                                const std::string& platform,
                                                const InstallOptions& options);

bool is_tensorrt_package(const RuntimeBuild& build);

}  // namespace ortune
