#pragma once

// Which CUDA builds a driver and a GPU can run.

#include <string>
#include <string_view>
#include <vector>

#include "ortune/hardware.h"

namespace ortune {

/// The oldest driver for a major version of CUDA, such as `580`; empty for one that is not known.
std::string_view least_driver(int cuda_major);

enum class GpuFit {
  none,
  compiled_on_use,  ///< Only through PTX, which makes the first run take minutes.
  native,
};

/// `targets` lists a library's GPU architectures, such as `sm_75 sm_90a compute_90`.
GpuFit gpu_fit(std::string_view targets, std::string_view compute_capability);

/// The NVIDIA GPUs whose compute capability is known, the newest first.
std::vector<Gpu> cuda_gpus(const Hardware& hardware);

/// For example `GeForce GTX 1080 (compute capability 6.1)`.
std::string describe(const Gpu& gpu);

}  // namespace ortune
