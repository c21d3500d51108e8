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

class Installer {
 public:
  Installer(const Context& context, const InstallOptions& options)
      : context_(context), options_(options) {}

  InstallReport run(const InstallPlan& plan) && {
    report_.reasons = plan.reasons;
    for (const InstallRequest& request : plan.requests) install(request);
    if (options_.cuda_libraries) add_cuda_libraries(plan.platform);
    if (options_.lock && !options_.dry_run) {
      Pins builds;
      for (const Installation& each : report_.installed) builds.push_back(each.runtime.build);
      report_.lock_file = add_pins(context_, builds);
    }
    const Pins pins = read_pins(context_, plan.platform);
    for (Installation& each : report_.installed) {
      each.runtime.pinned = is_pinned(pins, each.runtime.build);
    }
    return std::move(report_);
  }

 private:
  void install(const InstallRequest& request) {
    const auto id = [](const Installation& each) { return each.runtime.build.id(); };
    if (std::ranges::count(report_.installed, request.build.id(), id) > 0) return;
    report_.installed.push_back(options_.dry_run ? dry_run_result(context_, request)
                                                 : perform(context_, request));
  }

  void add_cuda_libraries(const std::string& platform) {
    std::set<int> majors;
    for (const Installation& each : report_.installed) majors.insert(cuda_major_of(each.runtime));
    majors.erase(0);
    if (majors.empty()) {
      context_.log(LogLevel::info,
                   "this runtime does not use CUDA, so NVIDIA's libraries are left out");
    }
    for (const int major : majors) {
      for (const InstallRequest& request :
           plan_cuda_libraries(context_, major, platform, options_)) {
        install_library(request);
      }
    }
  }

  /// NVIDIA serves TensorRT from a host of its own, which a mirror may not reach.
  void install_library(const InstallRequest& request) {
    try {
      install(request);
    } catch (const Error& error) {
      if (options_.locked || !is_tensorrt_package(request.build) ||
          error.code() != ErrorCode::network) {
        throw;
      }
      context_.log(
          LogLevel::warning,
          fmt::format("TensorRT is left out, which CUDA does not need: {}", error.cause()));
    }
  }

  const Context& context_;
  const InstallOptions& options_;
  InstallReport report_;
};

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

InstallReport install_runtime(const Context& context, std::string_view spec,
                              const InstallOptions& options) {
  return Installer(context, options).run(plan_install(context, spec, options));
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
