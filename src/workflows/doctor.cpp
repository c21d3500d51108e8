#include "ortune/doctor.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "base/platform/system.h"
#include "engine/diagnose.h"
#include "engine/known_issues.h"
#include "engine/provider_source.h"
#include "hardware/devices.h"
#include "models/bundle_format.h"
#include "ortune/error.h"
#include "ortune/runtime_store.h"
#include "runtimes/build.h"
#include "runtimes/choose.h"
#include "runtimes/flavours.h"
#include "runtimes/locate.h"
#include "runtimes/lock_file.h"
#include "runtimes/python_environments.h"
#include "workflows/probe.h"

namespace ortune {
namespace {

/// Adds options that keep the probe fast, and that make it test the machine's best device.
ProviderChoice for_probe(ProviderChoice provider, const Hardware& hardware) {
  if (provider.spec == &kTensorRt) {
    provider.options.try_emplace("trt_builder_optimization_level", "0");
  }
  if (provider.spec == &kQnn) provider.options.try_emplace("enable_htp_fp16_precision", "true");
  if (provider.spec == &kOpenVino && has_gpu(hardware, Vendor::intel)) {
    provider.options.try_emplace("device_type", "GPU");
  }
  return provider;
}

ProviderReport examine(const Context& context, const DoctorOptions& options,
                       const Hardware& hardware, const std::vector<LibraryFolder>& folders,
                       const ProviderChoice& provider) {
  const std::string spec =
      options.runtime.empty() ? runtime_for(context, {provider}) : options.runtime;
  const auto runtime = find_installed(context, spec, hardware.machine.platform);
  const auto source = runtime ? find_source(context, provider, *runtime) : std::nullopt;
  Evidence evidence;
  if (runtime && (source || !options.runtime.empty())) evidence.runtime = runtime->build.id();
  if (!runtime || !source) return diagnose(hardware, *provider.spec, evidence);

  evidence.source = source->build;
  evidence.dependencies = find_dependencies(needs_of(*provider.spec, *source), folders);
  evidence.failure = runtime->damage
                         ? "the runtime is damaged: " + runtime->info().damage
                         : probe(context, runtime->info().path, for_probe(provider, hardware));
  ProviderReport report = diagnose(hardware, *provider.spec, evidence);
  if (runtime->damage) report.remedy = fmt::format("run `{}`", repair_command(runtime->build));
  if (options.model) {
    report.model_findings =
        known_issues({*options.model, provider, runtime->build.version, hardware.machine});
  }
  return report;
}

Providers providers_to_try(const DoctorOptions& options) {
  Providers providers;
  if (is_auto(options.providers)) {
    for (const ProviderSpec* spec : all_providers()) {
      if (spec != &kPlugin) providers.push_back({.spec = spec});
    }
    return providers;
  }
  for (const std::string& text : options.providers) {
    providers.push_back(ProviderChoice::parse(text));
  }
  return providers;
}

Context without_lock_file(const Context& context) {
  ContextOptions options = context.options();
  options.lock_file.clear();
  return Context(options);
}

/// Reports an unreadable lock file as a finding, and returns a context that ignores it.
Context with_usable_lock(const Context& context, std::vector<Finding>& findings) {
  try {
    read_pins(context);
    return context;
  } catch (const Error& error) {
    findings.push_back({fmt::format("{}: {}", error.message(), error.cause()), error.hint()});
    return without_lock_file(context);
  }
}

/// Repairs damaged official builds, and installs the runtime that suits the hardware, with any
/// missing NVIDIA libraries. Returns what changed.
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

/// Returns whether the store holds another build under a pinned name.
bool add_store_findings(const Context& context, DoctorReport& report) {
  for (const RuntimeInfo& each : installed_runtimes(context, platform::name())) {
    report.runtimes.push_back(each);
    if (each.damage.empty()) continue;
    report.findings.push_back({fmt::format("{} is damaged: {}", each.build.id(), each.damage),
                               fmt::format("run `{}`", repair_command(each.build))});
  }
  bool conflict = false;
  for (const RuntimeBuild& pin : read_pins(context, platform::name())) {
    const auto installed = read_installed(folder_of(context, pin));
    if (installed && (installed->damage || installed->build.sha256 == pin.sha256)) continue;
    conflict |= installed.has_value();
    report.findings.push_back(
        {fmt::format("{} is pinned, but {}", pin.id(),
                     installed ? "the store has another build of that name" : "not installed"),
         "run `ortune runtime install --locked`"});
  }
  return conflict;
}

}  // namespace

DoctorReport doctor(const Context& given, const DoctorOptions& options) {
  const Providers providers = providers_to_try(options);
  DoctorReport report{.hardware = Hardware::probe(given)};
  Context context =
      with_usable_lock(options.model ? context_for(given, *options.model) : given, report.findings);
  if (options.fix) report.installed = fix_store(context, report.hardware, providers);
  if (add_store_findings(context, report)) context = without_lock_file(context);
  if (!options.runtime.empty()) {
    find_runtime(context, options.runtime);  // Throws if it is not there.
  }

  const std::vector<LibraryFolder> folders = library_folders(context);
  std::vector<std::future<ProviderReport>> pending;
  for (const ProviderChoice& provider : providers) {
    pending.push_back(std::async(std::launch::async, [&] {
      return examine(context, options, report.hardware, folders, provider);
    }));
  }
  const Choice choice = choose_runtime(report.hardware, offers_for(context, platform::name()));
  if (!choice.builds.empty()) report.recommended = choice.builds[0].id();
  report.reasons = choice.reasons;
  for (const std::filesystem::path& site : site_packages()) {
    if (auto conflict = find_wheel_conflict(site)) report.findings.push_back(std::move(*conflict));
  }
  for (const LibraryFolder& folder : folders) report.searched.push_back(folder.path);
  for (auto& each : pending) report.providers.push_back(each.get());
  return report;
}

}  // namespace ortune
