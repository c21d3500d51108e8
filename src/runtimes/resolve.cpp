#include "runtimes/resolve.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/platform/system.h"
#include "base/version_number.h"
#include "base/worker_client.h"
#include "ortune/error.h"
#include "runtimes/catalogue.h"
#include "runtimes/flavours.h"

namespace ortune {
namespace {

RuntimeSpec default_spec(const std::string& platform, const Pins& pins) {
  auto pin = std::ranges::find(pins, kDefaultFlavour, &RuntimeBuild::flavour);
  if (pin == pins.end()) pin = std::ranges::find(pins, RuntimeKind::runtime, &RuntimeBuild::kind);
  if (pin != pins.end()) return {pin->flavour, pin->version};
  // Use the newest catalogue build that loads here, so that installing another version does not
  // change the default.
  RuntimeSpec spec{std::string(kDefaultFlavour)};
  const std::string system = platform == platform::name() ? platform::system_version() : "";
  for (const CatalogueEntry& entry : catalogue()) {
    if (entry.flavour != kDefaultFlavour || entry.platform != platform) continue;
    if (system.empty() || !is_older(system, entry.least_system())) spec.version = entry.version;
  }
  return spec;
}

[[noreturn]] void reject_unknown(const RuntimeSpec& spec, const std::string& platform) {
  std::vector<std::string> known;
  for (const Flavour& flavour : flavours()) {
    if (find_entry({std::string(flavour.name)}, platform) != nullptr) {
      known.emplace_back(flavour.name);
    }
  }
  const std::string meant = nearest_match(spec.flavour, known);
  throw Error(
      ErrorCode::unsupported, fmt::format("there is no runtime `{}` for {}", spec.text(), platform),
      fmt::format("the official flavours for it are {}", fmt::join(known, ", ")),
      meant.empty() || meant == spec.flavour
          ? "`ortune runtime list --available` has their versions; `ortune runtime install NAME "
            "--from PATH` adds a build of your own"
          : fmt::format("did you mean `{}`?", meant));
}

InstallRequest uncatalogued(const RuntimeSpec& spec, const std::string& platform) {
  RuntimeBuild build{.flavour = spec.flavour, .version = spec.version, .platform = platform};
  if (spec.flavour == kSystem) {
    build.source = RuntimeSource::system;
    return {.build = build, .replace = true};
  }
  const std::vector<int> numbers = version_numbers(spec.version);
  if (numbers.size() == 2 && std::ranges::count(spec.version, '.') == 1) build.version += ".0";
  if (numbers.size() < 2 || (package_of(build).empty() && release_asset(build).empty())) {
    reject_unknown(spec, platform);
  }
  if (build.kind() == RuntimeKind::runtime && is_older(build.version, kOldestRuntime)) {
    throw Error(ErrorCode::unsupported, fmt::format("`{}` is too old", spec.text()),
                fmt::format("ortune needs ONNX Runtime {} or newer", kOldestRuntime),
                "`ortune runtime list --available` shows the versions");
  }
  if (package_of(build).empty()) build.source = RuntimeSource::release;
  return {.build = build, .any_source = true};
}

}  // namespace

InstallRequest request_for_pin(const RuntimeBuild& pin) {
  return {.build = pin, .trust = find_entry(pin) != nullptr ? Trust::catalogue : Trust::given};
}

InstallRequest resolve(RuntimeSpec spec, const std::string& platform, const Pins& pins,
                       const std::vector<Installed>& installed) {
  if (spec.flavour.empty()) spec = default_spec(platform, pins);
  if (!spec.latest) {
    for (const RuntimeBuild& pin : pins) {
      if (spec.matches(pin)) return request_for_pin(pin);
    }
    const Installed* newest = nullptr;
    for (const Installed& each : installed) {
      if (each.build.sha256.empty() || !spec.matches(each.build)) continue;
      if (newest == nullptr || is_older(newest->build.version, each.build.version)) newest = &each;
    }
    if (newest != nullptr) return {.build = newest->build, .trust = newest->trust};
  }
  const CatalogueEntry* entry = find_entry(spec, platform);
  if (entry == nullptr) return uncatalogued(spec, platform);
  return {.build = entry->build(), .trust = Trust::catalogue, .any_source = true};
}

Installation perform(const Context& context, const InstallRequest& request) {
  if (const auto& bundle = context.options().bundle; !bundle.empty()) {
    const RuntimeBuild& build = request.build;
    throw Error(ErrorCode::not_found, fmt::format("cannot use the runtime {}", build.id()),
                fmt::format("the bundle `{}` has no intact copy of it for {}", bundle.string(),
                            build.platform),
                "make the bundle again, with that `--runtime` and `--platform`");
  }
  const Json reply = WorkerClient(context).call(kInstallRuntime, request);
  const auto installed = read_installed(folder_of(context, reply.at("build")));
  if (!installed) {
    throw Error(ErrorCode::io, fmt::format("cannot install {}", request.build.id()),
                "another process removed it right after it was installed", "run again");
  }
  return {.runtime = installed->info(), .changed = reply.at("changed")};
}

}  // namespace ortune
