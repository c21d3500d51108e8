#include "workflows/fix.h"

#include <algorithm>

#include "engine/provider_source.h"
#include "runtimes/build.h"
#include "runtimes/flavours.h"
#include "runtimes/locate.h"

namespace ortune {
namespace {

bool lacks_toolkit(const Context& context, const ProviderSpec& provider,
                   const RuntimeBuild& build) {
  const auto runtime = find_installed(context, build.id(), build.platform);
  const auto source = runtime ? find_source(context, {.spec = &provider}, *runtime) : std::nullopt;
  if (!source) return false;
  return std::ranges::any_of(
      find_dependencies(needs_of(provider, *source), library_folders(context)).libraries,
      [&](const Dependency& each) { return each.path.empty() && !is_nvidia_driver(each.name); });
}

}  // namespace

std::vector<Installation> fix_store(const Context& context, const Hardware& hardware,
                                    const Providers& providers) {
  std::vector<Installation> changed;
  const auto install = [&](std::string_view spec, const InstallOptions& options) {
    const InstallReport report = install_runtime(context, spec, options);
    std::ranges::copy_if(report.installed, std::back_inserter(changed), &Installation::changed);
    return report.installed.front().runtime.build;
  };
  for (const Installed& each : list_installed(context, hardware.machine.platform)) {
    const bool obtainable =
        find_flavour(each.build.flavour) != nullptr || each.build.kind() == RuntimeKind::library;
    if (each.damage && obtainable && is_official(each.build)) install(each.build.id(), {});
  }
  const RuntimeBuild best = install("auto", {.hardware = hardware});
  if (!find_installed(context, kDefaultFlavour, best.platform)) install(kDefaultFlavour, {});
  // TensorRT takes gigabytes, so it is installed only if that provider was named.
  const bool tensorrt = providers.size() < all_providers().size() - 1 &&
                        std::ranges::count(providers, &kTensorRt, &ProviderChoice::spec) > 0;
  if (lacks_toolkit(context, kCuda, best) ||
      (tensorrt && lacks_toolkit(context, kTensorRt, best))) {
    install(best.id(), {.cuda_libraries = true, .tensorrt = tensorrt});
  }
  return changed;
}

}  // namespace ortune
