#include "hardware/devices.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "base/files.h"
#include "base/strings.h"
#include "base/version_number.h"

namespace ortune {
namespace {

struct VendorRow {
  std::string_view name;
  std::string_view title;
  std::string_view pci_id;
};

// In the order of the enum.
constexpr auto kVendors = std::to_array<VendorRow>({
    {"nvidia", "NVIDIA", "0x10de"},
    {"amd", "AMD", "0x1002"},
    {"intel", "Intel", "0x8086"},
    {"apple", "Apple", "0x106b"},
    {"qualcomm", "Qualcomm", "0x17cb"},
    {"huawei", "Huawei", "0x19e5"},
    {"other", "other", ""},
});

std::string first_line(const fs::path& path) {
  std::ifstream file(path);
  std::string line;
  std::getline(file, line);
  return std::string(trim(line));
}

std::optional<Gpu> read_pci_device(const fs::path& folder) {
  const auto* row = std::ranges::find(kVendors, first_line(folder / "vendor"), &VendorRow::pci_id);
  const auto vendor = static_cast<Vendor>(row - kVendors.begin());
  if (vendor >= Vendor::other) return std::nullopt;
  const std::string kind = first_line(folder / "class");
  const bool accelerator = kind.starts_with("0x12");
  // Huawei's display devices are server management consoles, not GPUs.
  if (!accelerator && (!kind.starts_with("0x03") || vendor == Vendor::huawei)) return std::nullopt;
  std::error_code none;
  return Gpu{
      .vendor = vendor,
      .name = fmt::format("{} {} {}", row->title, accelerator ? "accelerator" : "GPU",
                          first_line(folder / "device")),
      .memory =
          parse_integer<std::uint64_t>(first_line(folder / "mem_info_vram_total")).value_or(0),
      .kernel_driver = fs::read_symlink(folder / "driver", none).filename().string()};
}

/// "NVRM version: NVIDIA UNIX x86_64 Kernel Module  580.65.06  Sun Jul 27 ..."
std::string nvidia_module_version(const fs::path& root) {
  for (const std::string& word : split(first_line(root / "proc/driver/nvidia/version"), ' ')) {
    if (version_numbers(word).size() >= 2) return word;
  }
  return {};
}

}  // namespace

std::string_view to_string(Vendor vendor) noexcept {
  const auto index = static_cast<std::size_t>(vendor);
  return index < kVendors.size() ? kVendors[index].name : std::string_view();
}

std::string_view vendor_title(Vendor vendor) {
  return kVendors.at(static_cast<std::size_t>(vendor)).title;
}

void read_devices(Hardware& hardware, const fs::path& root) {
  for (const fs::path& folder : list_folder(root / "sys/bus/pci/devices")) {
    if (auto gpu = read_pci_device(folder)) hardware.gpus.push_back(std::move(*gpu));
  }
  hardware.nvidia_driver = nvidia_module_version(root);
  hardware.rocm = first_line(root / "opt/rocm/.info/version");
  hardware.container = is_file(root / ".dockerenv") || is_file(root / "run/.containerenv") ||
                       is_folder(root / "run/secrets/kubernetes.io");
}

bool has_gpu(const Hardware& hardware, Vendor vendor) {
  return std::ranges::count(hardware.gpus, vendor, &Gpu::vendor) > 0;
}

}  // namespace ortune
