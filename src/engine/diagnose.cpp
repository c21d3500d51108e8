#include "engine/diagnose.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/named.h"
#include "base/names.h"
#include "base/strings.h"
#include "base/version_number.h"
#include "hardware/cuda.h"
#include "hardware/devices.h"
#include "providers/list.h"
#include "runtimes/catalogue.h"
#include "runtimes/choose.h"
#include "runtimes/flavours.h"

namespace ortune {
namespace {

struct Obstacle {
  ProviderStatus status;
  std::string reason;
  std::string remedy;
};

using MaybeObstacle = std::optional<Obstacle>;

constexpr const char* kUseAnother = "use another provider";

class Diagnosis {
 public:
  Diagnosis(const Hardware& hardware, const ProviderSpec& provider, const Evidence& evidence)
      : hardware_(hardware),
        provider_(provider),
        evidence_(evidence),
        cuda_(evidence.dependencies.cuda) {
    if (cuda_ == 0 && evidence.source) cuda_ = cuda_major_of(evidence.source->flavour);
    const std::vector<std::string> drivers = words_of(provider.driver);
    for (const Dependency& each : evidence.dependencies.libraries) {
      if (!each.path.empty()) continue;
      if (std::ranges::count(drivers, each.name) == 0 && !is_nvidia_driver(each.name)) {
        missing_.push_back(each);
      } else if (missing_driver_.empty()) {
        missing_driver_ = each.name;
      }
    }
  }

  [[nodiscard]] Obstacle first() const {
    if (evidence_.failure == "") return {ProviderStatus::ready, caveat(), {}};
    for (const auto check :
         {&Diagnosis::system, &Diagnosis::driver, &Diagnosis::device, &Diagnosis::driver_version,
          &Diagnosis::gpu_architecture, &Diagnosis::runtime, &Diagnosis::libraries}) {
      if (MaybeObstacle found = (this->*check)()) return *found;
    }
    const std::string failure = evidence_.failure.value_or("it was not tried");
    const bool refused_runtime = evidence_.source &&
                                 evidence_.source->kind() == RuntimeKind::plugin &&
                                 contains(failure, "version");
    return {ProviderStatus::failed, failure,
            refused_runtime ? "use the plugin with a newer `--runtime`"
                            : std::string(provider_.remedy)};
  }

 private:
  [[nodiscard]] bool is_nvidia() const { return provider_.vendor == Vendor::nvidia; }

  [[nodiscard]] std::optional<GpuFit> fit(const Gpu& gpu) const {
    const CatalogueEntry* entry = evidence_.source ? find_entry(*evidence_.source) : nullptr;
    if (entry == nullptr || entry->targets.empty()) return std::nullopt;
    return gpu_fit(entry->targets, gpu.compute_capability);
  }

  [[nodiscard]] const char* caveat() const {
    const std::vector<Gpu> gpus = cuda_gpus(hardware_);
    if (&provider_ == &kCuda && !gpus.empty() && fit(gpus[0]) == GpuFit::compiled_on_use) {
      return "this build has only PTX for the GPU, so first runs are slow";
    }
    if (&provider_ == &kWebGpu && hardware_.gpus.empty() &&
        hardware_.machine.platform.starts_with("linux")) {
      return "no GPU was found, so this is a software device, and slower than the CPU";
    }
    return "";
  }

  [[nodiscard]] MaybeObstacle system() const {
    if (evidence_.source || runs_on(provider_, hardware_.machine.platform)) return {};
    return Obstacle{
        ProviderStatus::other_system,
        fmt::format("it exists only for {}", fmt::join(words_of(provider_.systems), " and ")),
        kUseAnother};
  }

  [[nodiscard]] std::string nvidia_driver_remedy() const {
    if (hardware_.container) {
      return "start the container with `--gpus all`, on a host that has NVIDIA's driver and "
             "Container Toolkit";
    }
    const std::string install = fmt::format("install NVIDIA's driver, version {} or newer",
                                            least_driver(cuda_ == 0 ? 13 : cuda_));
    if (std::ranges::count(hardware_.gpus, "nouveau", &Gpu::kernel_driver) > 0) {
      return install + ", in place of nouveau";
    }
    return has_gpu(hardware_, Vendor::nvidia) ? install
                                              : "on a machine with an NVIDIA GPU, " + install;
  }

  [[nodiscard]] MaybeObstacle driver() const {
    const bool has_device = !is_nvidia() || has_gpu(hardware_, Vendor::nvidia);
    if (!missing_driver_.empty()) {
      std::string reason = fmt::format(
          "`{}` was not found; it is {}", missing_driver_,
          is_nvidia() ? "part of the NVIDIA driver, not of a toolkit" : "the Vulkan loader");
      if (!has_device) reason += "; no NVIDIA GPU was found either";
      if (!missing_.empty()) {
        reason += fmt::format("; besides the driver, it needs {}", quoted_list(names_of(missing_)));
      }
      return Obstacle{ProviderStatus::no_driver, reason,
                      is_nvidia() ? nvidia_driver_remedy() : std::string(provider_.remedy)};
    }
    if (!is_nvidia()) return {};
    if (!hardware_.nvidia_problem.empty()) {
      const bool stale = contains(hardware_.nvidia_problem, "mismatch");
      return Obstacle{
          ProviderStatus::no_driver, "NVIDIA's driver does not answer: " + hardware_.nvidia_problem,
          stale ? "reboot, so that the kernel loads the updated driver" : nvidia_driver_remedy()};
    }
    if (!has_device || !hardware_.nvidia_driver.empty()) return {};
    return Obstacle{ProviderStatus::no_driver, "there is an NVIDIA GPU, but no driver for it",
                    nvidia_driver_remedy()};
  }

  [[nodiscard]] MaybeObstacle device() const {
    if (is_nvidia() && hardware_.nvidia_hidden && has_gpu(hardware_, Vendor::nvidia)) {
      return Obstacle{ProviderStatus::no_device, "CUDA_VISIBLE_DEVICES hides every GPU",
                      "unset CUDA_VISIBLE_DEVICES"};
    }
    if (!provider_.vendor || has_gpu(hardware_, *provider_.vendor)) return {};
    return Obstacle{
        ProviderStatus::no_device,
        fmt::format("no {} device was found", vendor_title(*provider_.vendor)),
        hardware_.container ? "if the host has one, pass it to the container" : kUseAnother};
  }

  /// Suggests another official build if one suits this machine, and `otherwise` if none does.
  [[nodiscard]] std::string other_build_or(std::string otherwise) const {
    const std::string id = runtime_to_install(hardware_, provider_);
    if (id.empty() || (evidence_.source && id == evidence_.source->id())) return otherwise;
    return fmt::format("run `ortune runtime install {}`", id);
  }

  /// The oldest CUDA that an official build could run the GPU with; 0 if no driver would help.
  [[nodiscard]] int least_cuda() const {
    Hardware updated = hardware_;
    for (const int cuda : {12, 13}) {
      updated.nvidia_driver = least_driver(cuda);
      if (!runtime_to_install(updated, kCuda).empty()) return cuda;
    }
    return 0;
  }

  [[nodiscard]] MaybeObstacle driver_version() const {
    if (!is_nvidia()) return {};
    const int cuda = evidence_.source ? cuda_ : least_cuda();
    if (!is_older(hardware_.nvidia_driver, least_driver(cuda))) return {};
    return Obstacle{
        ProviderStatus::old_driver,
        fmt::format("driver {} is too old for CUDA {}, which needs {}", hardware_.nvidia_driver,
                    cuda, least_driver(cuda)),
        other_build_or(fmt::format("update NVIDIA's driver to {} or newer", least_driver(cuda)))};
  }

  [[nodiscard]] MaybeObstacle gpu_architecture() const {
    const std::vector<Gpu> gpus = cuda_gpus(hardware_);
    if (!is_nvidia() || gpus.empty()) return {};
    const std::string own =
        "build ONNX Runtime for it, and add that with `ortune runtime install NAME --from PATH`";
    if (!evidence_.source && runtime_to_install(hardware_, kCuda).empty()) {
      const std::string last = last_build_for(gpus[0], hardware_.machine.platform);
      return Obstacle{ProviderStatus::unsupported_gpu,
                      fmt::format("no official build from {} on can run {} here{}", kOldestRuntime,
                                  describe(gpus[0]),
                                  last.empty() ? "" : "; the last with code for it is " + last),
                      own};
    }
    if (!std::ranges::all_of(gpus, [&](const Gpu& gpu) { return fit(gpu) == GpuFit::none; })) {
      return {};
    }
    return Obstacle{ProviderStatus::unsupported_gpu,
                    fmt::format("{} has no code for {}", evidence_.runtime, describe(gpus[0])),
                    other_build_or(own)};
  }

  [[nodiscard]] MaybeObstacle runtime() const {
    if (evidence_.source) return {};
    std::string remedy = fmt::format(
        "no official build has it here; add one of your own{} with `ortune runtime install NAME "
        "--from PATH`",
        provider_.until == 0 ? "" : fmt::format(", older than 1.{},", provider_.until));
    if (const std::string id = runtime_to_install(hardware_, provider_); !id.empty()) {
      remedy = fmt::format("run `ortune runtime install {}{}`", id,
                           id.starts_with("cuda") ? " --with-cuda-libs" : "");
    }
    return Obstacle{ProviderStatus::no_runtime,
                    evidence_.runtime.empty()
                        ? "no installed runtime or plugin includes it"
                        : fmt::format("{} does not include it, and no plugin that it can load does",
                                      evidence_.runtime),
                    remedy};
  }

  [[nodiscard]] MaybeObstacle libraries() const {
    if (missing_.empty() || !evidence_.source) return {};
    std::vector<std::string> others;
    for (const Dependency& each : missing_) {
      if (!each.other_version.empty()) others.push_back(each.other_version.string());
    }
    Obstacle obstacle{ProviderStatus::missing_libraries,
                      fmt::format("not found: {}", quoted_list(names_of(missing_))),
                      std::string(provider_.remedy)};
    if (!others.empty()) {
      obstacle.status = ProviderStatus::wrong_version;
      obstacle.reason +=
          fmt::format("; found only for another major version{}: {}",
                      cuda_ == 0 ? "" : fmt::format(" (this build is for CUDA {})", cuda_),
                      quoted_list(others));
    }
    if (is_nvidia()) {
      // A runtime that was given by its path has no name to install it by.
      const bool named = !evidence_.source->version.empty();
      obstacle.remedy = fmt::format(
          "run `ortune runtime install {} --with-cuda-libs`",
          named ? evidence_.source->id() : fmt::format("cuda{}", cuda_ == 0 ? 13 : cuda_));
    }
    return obstacle;
  }

  const Hardware& hardware_;
  const ProviderSpec& provider_;
  const Evidence& evidence_;
  int cuda_;
  std::string missing_driver_;
  std::vector<Dependency> missing_;
};

}  // namespace

std::string_view to_string(ProviderStatus status) noexcept {
  return name_at(
      status, {"ready", "other_system", "no_device", "no_driver", "old_driver", "unsupported_gpu",
               "no_runtime", "missing_libraries", "wrong_version", "failed"});
}

ProviderReport diagnose(const Hardware& hardware, const ProviderSpec& provider,
                        const Evidence& evidence) {
  Obstacle obstacle = Diagnosis(hardware, provider, evidence).first();
  const bool plugin = evidence.source && evidence.source->kind() == RuntimeKind::plugin;
  return {.name = std::string(provider.name),
          .status = obstacle.status,
          .runtime = evidence.source ? evidence.runtime : "",
          .reason = std::move(obstacle.reason),
          .remedy = std::move(obstacle.remedy),
          .libraries = evidence.dependencies.libraries,
          .plugin = plugin ? evidence.source->id() : ""};
}

std::string runtime_to_install(const Hardware& hardware, const ProviderSpec& provider) {
  if (&provider == &kCuda || &provider == &kTensorRt) {
    std::vector<RuntimeBuild> offers;
    for (const RuntimeInfo& each : available_runtimes(hardware.machine.platform)) {
      offers.push_back(each.build);
    }
    const Choice choice = choose_runtime(hardware, offers);
    return !choice.builds.empty() && cuda_major_of(choice.builds[0].flavour) != 0
               ? choice.builds[0].id()
               : "";
  }
  for (const std::string& flavour : words_of(provider.flavours)) {
    if (is_older(hardware.nvidia_driver, least_driver(cuda_major_of(flavour)))) continue;
    if (find_entry({flavour}, hardware.machine.platform) != nullptr) return flavour;
  }
  return {};
}

}  // namespace ortune
