#pragma once

#include <filesystem>

#include "ortune/hardware.h"

namespace ortune {

/// Fills in what Linux reports without a vendor library: GPUs, kernel drivers, ROCm, and whether
/// this is a container. `root` holds `proc/`, `sys/` and `opt/`.
void read_devices(Hardware& hardware, const std::filesystem::path& root = "/");

bool has_gpu(const Hardware& hardware, Vendor vendor);

/// `NVIDIA`, `Intel`, ...
std::string_view vendor_title(Vendor vendor);

}  // namespace ortune
