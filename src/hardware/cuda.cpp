#include "hardware/cuda.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/strings.h"
#include "base/version_number.h"

namespace ortune {
namespace {

/// `gpu` is a compute capability without its dot: 86 for 8.6.
GpuFit target_fit(std::string_view target, int gpu) {
  const bool ptx = target.starts_with("compute_");
  target.remove_prefix(target.find('_') + 1);
  const bool only_this = target.ends_with('a');
  const bool only_family = target.ends_with('f');
  if (only_this || only_family) target.remove_suffix(1);
  const int built = parse_integer<int>(target).value_or(0);
  // Machine code runs on later minor versions of the same major one. Plain PTX runs on any later
  // GPU.
  bool runs = built > 0 && gpu >= built;
  if (only_this) runs = gpu == built;
  if (only_family || !ptx) runs &= gpu / 10 == built / 10;
  if (!runs) return GpuFit::none;
  return ptx ? GpuFit::compiled_on_use : GpuFit::native;
}

}  // namespace

std::string_view least_driver(int cuda_major) {
  switch (cuda_major) {
    case 11: return "450.80.02";
    case 12: return "525";
    case 13: return "580";
    default: return {};
  }
}

GpuFit gpu_fit(std::string_view targets, std::string_view compute_capability) {
  const std::vector<int> numbers = version_numbers(compute_capability);
  GpuFit best = GpuFit::none;
  if (numbers.size() != 2 || numbers[0] > 99 || numbers[1] > 9) return best;
  for (const std::string& target : split(targets, ' ')) {
    best = std::max(best, target_fit(target, (numbers[0] * 10) + numbers[1]));
  }
  return best;
}

std::vector<Gpu> cuda_gpus(const Hardware& hardware) {
  std::vector<Gpu> gpus = hardware.gpus;
  std::erase_if(gpus, [](const Gpu& gpu) {
    return gpu.vendor != Vendor::nvidia || gpu.compute_capability.empty();
  });
  std::ranges::stable_sort(gpus, [](const Gpu& first, const Gpu& second) {
    return is_older(second.compute_capability, first.compute_capability);
  });
  return gpus;
}

std::string describe(const Gpu& gpu) {
  if (gpu.compute_capability.empty()) return gpu.name;
  return fmt::format("{} (compute capability {})", gpu.name, gpu.compute_capability);
}

}  // namespace ortune
