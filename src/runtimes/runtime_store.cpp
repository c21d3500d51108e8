#include "ortune/runtime_store.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/hash.h"
#include "base/strings.h"
#include "ortune/error.h"
#include "runtimes/binary/binary.h"
#include "runtimes/catalogue.h"
#include "runtimes/flavours.h"
#include "runtimes/lease.h"
#include "runtimes/locate.h"
#include "runtimes/plans_only.h"
#include "runtimes/requests.h"
#include "store/store.h"

namespace ortune {
namespace {

Installation dry_run_result(const Context& context, const InstallRequest& request) {
  const auto installed = read_installed(folder_of(context, request.build));
  if (installed && installed->build.sha256 == request.build.sha256) {
    return {.runtime = installed->info()};
  }
  const CatalogueEntry* entry = find_entry(request.build);
  return {.runtime = {.build = request.build,
                      .trust = request.trust,
                      .bytes = entry != nullptr ? entry->size : 0}};
}

int cuda_major_of(const RuntimeInfo& runtime) {
  if (const int known = ortune::cuda_major_of(runtime.build.flavour)) return known;
  const std::string provider = provider_library_name("cuda", runtime.build.platform);
  const auto binary =
      runtime.path.empty() ? std::nullopt : read_binary(runtime.path.parent_path() / provider);
  return binary ? ortune::cuda_major_of(*binary) : 0;
}

/// Installs a request, unless the report already has that build.
void install_once(const Context& context, const InstallRequest& request,
                  const InstallOptions& options, InstallReport& report) {
  const auto id = [](const Installation& each) { return each.runtime.build.id(); };
  if (std::ranges::count(report.installed, request.build.id(), id) > 0) return;
  report.installed.push_back(options.dry_run ? dry_run_result(context, request)
                                             : perform(context, request));
}

void add_cuda_libraries(const Context& context, const std::string& platform,
                        const InstallOptions& options, InstallReport& report) {
  std::set<int> majors;
  for (const Installation& each : report.installed) majors.insert(cuda_major_of(each.runtime));
  majors.erase(0);
  if (majors.empty()) {
    context.log(LogLevel::info,
                "this runtime does not use CUDA, so NVIDIA's libraries are left out");
  }
  for (const int major : majors) {
    for (const InstallRequest& request : plan_cuda_libraries(context, major, platform, options)) {
      try {
        install_once(context, request, options, report);
      } catch (const Error& error) {
        // NVIDIA serves TensorRT from a host of its own, which a mirror may not reach.
        const bool optional = !options.locked && is_tensorrt_package(request.build);
        if (!optional || error.code() != ErrorCode::network) throw;
        context.log(
            LogLevel::warning,
            fmt::format("TensorRT is left out, which CUDA does not need: {}", error.cause()));
      }
    }
  }
}

/// The one build that `spec` names, among those that are installed or, with `unpin`, pinned.
RuntimeBuild build_to_remove(const Context& context, std::string_view text,
                             const std::string& platform, bool unpin) {
  const RuntimeSpec spec = RuntimeSpec::parse(text);
  std::vector<RuntimeBuild> builds;
  for (const Installed& each : list_installed(context, platform)) builds.push_back(each.build);
  const auto others = [&](const RuntimeBuild& each) { return text.empty() || !spec.matches(each); };
  std::erase_if(builds, others);
  if (builds.empty() && unpin) std::erase_if(builds = read_pins(context, platform), others);
  if (builds.size() == 1) return builds[0];
  if (builds.empty()) {
    throw Error(ErrorCode::not_found, fmt::format("cannot remove `{}`", text),
                fmt::format("it is not installed for {}", platform),
                "`ortune runtime list` shows what is");
  }
  std::vector<std::string> ids(builds.size());
  std::ranges::transform(builds, ids.begin(), &RuntimeBuild::id);
  throw Error(ErrorCode::invalid_argument, fmt::format("`{}` names several runtimes", text),
              fmt::format("it matches {}", quoted_list(ids)), "give the whole version");
}

}  // namespace

std::vector<RuntimeInfo> installed_runtimes(const Context& context, std::string_view platform) {
  const Pins pins = read_pins(context);
  std::vector<RuntimeInfo> runtimes;
  for (const Installed& each :
       list_installed(context, platform.empty() ? "" : canonical_platform(platform))) {
    runtimes.push_back(each.info());
    runtimes.back().pinned = is_pinned(pins, each.build);
  }
  return runtimes;
}

InstallReport ensure_runtime(const Context& context, std::string_view spec,
                             const InstallOptions& options) {
  const InstallPlan plan = plan_install(context, spec, options);
  InstallReport report{.reasons = plan.reasons};
  for (const InstallRequest& request : plan.requests) {
    install_once(context, request, options, report);
  }
  if (options.cuda_libraries) add_cuda_libraries(context, plan.platform, options, report);
  if (options.lock && !options.dry_run) {
    Pins builds;
    for (const Installation& each : report.installed) builds.push_back(each.runtime.build);
    report.lock_file = add_pins(context, builds);
  }
  const Pins pins = read_pins(context, plan.platform);
  for (Installation& each : report.installed) {
    each.runtime.pinned = is_pinned(pins, each.runtime.build);
  }
  return report;
}

InstallReport install_runtime(const Context& context, std::string_view spec,
                              const InstallOptions& options) {
  InstallReport report = ensure_runtime(context, spec, options);
  if (options.dry_run) return report;
  for (const Installation& each : report.installed) {
    set_for_plans_only(context, each.runtime.build, false);
  }
  return report;
}

Removal remove_runtime(const Context& context, std::string_view spec, std::string_view platform,
                       bool unpin) {
  const RuntimeBuild build = build_to_remove(context, spec, canonical_platform(platform), unpin);
  const RuntimeSpec exact{build.flavour, build.version};
  if (unpin && std::ranges::any_of(read_pins(context, build.platform),
                                   [&](const auto& pin) { return exact.matches(pin); })) {
    remove_pin(context, build);
  }
  const fs::path folder = folder_of(context, build);
  if (const auto lock = lock_path(context, folder); is_file(folder / kManifest)) {
    move_path(folder / kManifest, folder / kRemovedManifest);
  } else if (is_folder(folder)) {
    std::ignore = platform::File::append(folder / kRemovedManifest);
  }
  set_for_plans_only(context, build, false);
  sweep(context, build.platform);
  return {.build = build, .in_use = is_file(folder / kRemovedManifest)};
}

RuntimeInfo find_runtime(const Context& context, std::string_view spec, std::string_view platform) {
  const std::string wanted = canonical_platform(platform);
  const auto installed = find_installed(context, spec, wanted);
  if (!installed) {
    throw Error(
        ErrorCode::not_found,
        spec.empty() ? "no runtime is installed" : fmt::format("`{}` is not installed", spec),
        fmt::format("`{}` does not hold it", platform_folder(context, wanted).string()),
        fmt::format("run `ortune runtime install{}{}`", spec.empty() ? "" : " ", spec));
  }
  RuntimeInfo info = installed->info();
  if (installed->damage) {
    throw Error(ErrorCode::integrity, fmt::format("{} is damaged", info.build.id()), info.damage,
                fmt::format("run `{}`", repair_command(info.build)));
  }
  info.pinned = is_pinned(read_pins(context), info.build);
  return info;
}

std::string runtime_cache_key(const Context& context, std::string_view spec,
                              std::string_view platform) {
  const InstallPlan plan =
      plan_install(context, spec, {.platform = std::string(platform), .force = true});
  Hasher hasher;
  for (const InstallRequest& request : plan.requests) {
    // A hash that is only trusted on first use would differ before and after the install.
    hasher.add(request.build.id())
        .add(request.trust == Trust::first_use ? "" : request.build.sha256);
  }
  return fmt::format("ortune-runtimes-{}-{:.16}", plan.platform, hasher.hex());
}

}  // namespace ortune
