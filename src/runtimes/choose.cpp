#include "runtimes/choose.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "base/version_number.h"
#include "hardware/cuda.h"
#include "hardware/devices.h"
#include "runtimes/catalogue.h"
#include "runtimes/flavours.h"
#include "runtimes/installed.h"
#include "runtimes/lock_file.h"

namespace ortune {
namespace {

/// A build's catalogue entry or, if it has none, the newest entry of the same flavour.
const CatalogueEntry* entry_like(const RuntimeBuild& build) {
  const CatalogueEntry* same = find_entry({build.flavour, build.version}, build.platform);
  return same != nullptr ? same : find_entry({build.flavour}, build.platform);
}

GpuFit fit_of(const RuntimeBuild& build, const Gpu& gpu) {
  const CatalogueEntry* entry = entry_like(build);
  return entry == nullptr ? GpuFit::none : gpu_fit(entry->targets, gpu.compute_capability);
}

class RuntimeChooser {
 public:
  RuntimeChooser(const Hardware& hardware, const std::vector<RuntimeBuild>& offers)
      : hardware_(hardware), platform_(hardware.machine.platform), offers_(offers) {}

  Choice choose() && {
    if (!for_nvidia() && !for_other_accelerator()) for_cpu();
    return std::move(choice_);
  }

 private:
  using Filter = std::function<bool(const RuntimeBuild&)>;

  template <class... Arguments>
  void add_reason(fmt::format_string<Arguments...> text, Arguments&&... arguments) {
    choice_.reasons.push_back(fmt::format(text, std::forward<Arguments>(arguments)...));
  }

  [[nodiscard]] bool loads_here(const RuntimeBuild& build) const {
    const CatalogueEntry* entry = entry_like(build);
    return entry == nullptr || hardware_.system_version.empty() ||
           !is_older(hardware_.system_version, entry->least_system());
  }

  [[nodiscard]] const RuntimeBuild* newest(std::string_view flavour,
                                           const Filter& accept = {}) const {
    const RuntimeBuild* best = nullptr;
    for (const RuntimeBuild& offer : offers_) {
      if (offer.flavour != flavour || (accept && !accept(offer))) continue;
      if (best == nullptr || is_older(best->version, offer.version)) best = &offer;
    }
    return best;
  }

  const RuntimeBuild* take(std::string_view flavour, const Filter& accept = {}) {
    const RuntimeBuild* ideal = newest(flavour, accept);
    const RuntimeBuild* best = newest(flavour, [&](const RuntimeBuild& offer) {
      return loads_here(offer) && (!accept || accept(offer));
    });
    if (best != ideal) {
      add_reason("{} needs {} {}, and this system has {}.", ideal->id(),
                 platform_.starts_with("macos") ? "macOS" : "glibc",
                 entry_like(*ideal)->least_system(), hardware_.system_version);
    }
    if (best != nullptr) choice_.builds.push_back(*best);
    return best;
  }

  [[nodiscard]] bool driver_runs(std::string_view flavour) const {
    return !is_older(hardware_.nvidia_driver, least_driver(cuda_major_of(flavour)));
  }

  bool for_nvidia() {
    if (platform_.starts_with("macos")) return false;
    if (!has_gpu(hardware_, Vendor::nvidia)) return false;
    if (hardware_.nvidia_driver.empty()) {
      add_reason(
          "There is an NVIDIA GPU, but its driver does not answer; `ortune doctor` says more.");
      return false;
    }
    const std::vector<Gpu> gpus = cuda_gpus(hardware_);
    for (const Gpu& gpu : gpus) {
      if (own_build_for(gpu) || official_build_for(gpu)) return true;
    }
    if (!gpus.empty()) return false;
    for (const char* flavour : {"cuda13", "cuda12"}) {
      if (!driver_runs(flavour) || take(flavour) == nullptr) continue;
      add_reason("Driver {} runs CUDA {}. It did not report the GPU's compute capability.",
                 hardware_.nvidia_driver, cuda_major_of(flavour));
      return true;
    }
    add_reason("Driver {} is too old: CUDA 12 needs {}.", hardware_.nvidia_driver,
               least_driver(12));
    return false;
  }

  bool own_build_for(const Gpu& gpu) {
    const auto lists_gpu = [&](const RuntimeBuild& offer) {
      return std::ranges::count(offer.compute_capabilities, gpu.compute_capability) > 0;
    };
    const auto own = std::ranges::find_if(offers_, lists_gpu);
    if (own == offers_.end() || take(own->flavour, lists_gpu) == nullptr) return false;
    add_reason("{} was installed for {}.", choice_.builds[0].id(), describe(gpu));
    return true;
  }

  bool official_build_for(const Gpu& gpu) {
    for (const GpuFit fit : {GpuFit::native, GpuFit::compiled_on_use}) {
      for (const char* flavour : {"cuda13", "cuda12"}) {
        if (!driver_runs(flavour)) continue;
        const auto* build =
            take(flavour, [&](const auto& each) { return fit_of(each, gpu) == fit; });
        if (build == nullptr) continue;
        explain(*build, gpu, fit);
        return true;
      }
    }
    explain_none(gpu);
    return false;
  }

  [[nodiscard]] bool has_code(std::string_view flavour, const Gpu& gpu) const {
    return newest(flavour, [&](const auto& each) { return fit_of(each, gpu) != GpuFit::none; }) !=
           nullptr;
  }

  void explain(const RuntimeBuild& build, const Gpu& gpu, GpuFit fit) {
    const int cuda = cuda_major_of(build.flavour);
    add_reason("Driver {} runs CUDA {}, and {} has code for {}.", hardware_.nvidia_driver, cuda,
               build.id(), describe(gpu));
    if (cuda == 12 && newest("cuda13") != nullptr) {
      if (!has_code("cuda13", gpu)) {
        add_reason("CUDA 13 builds have no code for this GPU.");
      } else if (!driver_runs("cuda13")) {
        add_reason("CUDA 13 builds are newer, but need driver {}.", least_driver(13));
      }
    }
    if (fit_of(*newest(build.flavour), gpu) < fit) {
      add_reason("It is the last {} build with {}code for this GPU.", build.flavour,
                 fit == GpuFit::native ? "machine " : "");
    }
    if (fit == GpuFit::compiled_on_use) {
      add_reason(
          "That code is PTX, which the driver compiles on first use; that can take minutes.");
    }
  }

  void explain_none(const Gpu& gpu) {
    for (const char* flavour : {"cuda12", "cuda13"}) {
      if (driver_runs(flavour) || !has_code(flavour, gpu)) continue;
      add_reason("Driver {} is too old: {} needs {} or newer. Update it to use {}.",
                 hardware_.nvidia_driver, flavour, least_driver(cuda_major_of(flavour)), gpu.name);
      return;
    }
    const std::string last = last_build_for(gpu, platform_);
    if (last.empty()) {
      add_reason("No official build has code for {}.", describe(gpu));
    } else if (is_older(last.substr(last.find('@') + 1), kOldestRuntime)) {
      add_reason(
          "{} is too old for any official build from {} on. The last that fits is {}, which ortune "
          "cannot use.",
          describe(gpu), kOldestRuntime, last);
    } else {
      add_reason("No available build can run {}; {} has code for it.", describe(gpu), last);
      return;
    }
    add_reason(
        "A build of your own can: `ortune runtime install NAME --from PATH --compute-capability "
        "{}`.",
        gpu.compute_capability);
  }

  bool take_for(Vendor vendor, std::string_view flavour, std::string_view why) {
    if (!has_gpu(hardware_, vendor) || take(flavour) == nullptr) return false;
    add_reason("{} drives the {} device {}.", flavour, vendor_title(vendor), why);
    return true;
  }

  bool for_other_accelerator() {
    if (platform_.starts_with("macos")) return false;
    if (platform_.starts_with("windows") && !hardware_.gpus.empty() &&
        take("directml") != nullptr) {
      add_reason("directml drives any DirectX 12 GPU, and needs no toolkit.");
      return true;
    }
    return take_for(Vendor::huawei, "cann", "through the CANN toolkit") ||
           (!hardware_.rocm.empty() &&
            take_for(Vendor::amd, "migraphx", "through ROCm " + hardware_.rocm)) ||
           take_for(Vendor::amd, "webgpu", "through Vulkan, with no need for ROCm") ||
           take_for(Vendor::intel, "openvino", "and the CPU as well");
  }

  void for_cpu() {
    const bool explained = !choice_.reasons.empty();
    if (take(kDefaultFlavour) == nullptr) {
      add_reason("No available build loads on this system.");
    } else if (platform_.starts_with("macos")) {
      add_reason("On macOS the cpu flavour includes CoreML, for the GPU and the Neural Engine.");
    } else if (!take_for(Vendor::qualcomm, "plugin-qnn", "as a plugin of the cpu flavour")) {
      add_reason("{}", explained || !hardware_.gpus.empty() ? "That leaves the CPU."
                                                            : "No GPU was found.");
    }
  }

  const Hardware& hardware_;
  const std::string& platform_;
  const std::vector<RuntimeBuild>& offers_;
  Choice choice_;
};

}  // namespace

Choice choose_runtime(const Hardware& hardware, const std::vector<RuntimeBuild>& offers) {
  return RuntimeChooser(hardware, offers).choose();
}

std::vector<RuntimeBuild> offers_for(const Context& context, std::string_view platform,
                                     bool locked) {
  const Pins pins = read_pins(context, platform);
  std::vector<RuntimeBuild> offers = pins;
  if (locked) return offers;
  const auto add = [&](const RuntimeBuild& build) {
    if (std::ranges::count(pins, build.flavour, &RuntimeBuild::flavour) == 0) {
      offers.push_back(build);
    }
  };
  for (const Installed& each : list_installed(context, platform)) {
    if (!each.build.compute_capabilities.empty()) add(each.build);
  }
  for (const RuntimeInfo& each : available_runtimes(platform)) add(each.build);
  return offers;
}

std::string last_build_for(const Gpu& gpu, std::string_view platform) {
  const CatalogueEntry* last = nullptr;
  for (const CatalogueEntry& entry : catalogue()) {
    if (entry.platform != platform ||
        gpu_fit(entry.targets, gpu.compute_capability) == GpuFit::none) {
      continue;
    }
    if (last == nullptr || is_older(last->version, entry.version)) last = &entry;
  }
  return last == nullptr ? "" : last->build().id();
}

}  // namespace ortune
