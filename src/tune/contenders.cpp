#include "tune/contenders.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/strings.h"
#include "base/version_number.h"
#include "engine/configure.h"
#include "engine/diagnose.h"
#include "engine/provider_source.h"
#include "engine/runtime_access.h"
#include "graph/rewrites.h"
#include "hardware/devices.h"
#include "runtimes/build.h"
#include "runtimes/choose.h"
#include "runtimes/flavours.h"
#include "runtimes/lease.h"
#include "runtimes/lock_file.h"

namespace ortune {
namespace {

/// The newest of each flavour first.
std::vector<Installed> runtimes_to_race(const Context& context, const Runtime& reference,
                                        bool named) {
  std::vector<Installed> runtimes{RuntimeAccess::installed(reference)};
  if (named) return runtimes;
  const Pins pins = read_pins(context, runtimes[0].build.platform);
  const std::vector<Installed> usable = list_usable(context);
  for (const Installed& each : std::views::reverse(usable)) {
    if (each.build.kind() != RuntimeKind::runtime || each.damage ||
        each.build.id() == reference.id()) {
      continue;
    }
    if (!pins.empty() && !is_pinned(pins, each.build)) continue;
    if (auto held = hold(context, each.folder)) runtimes.push_back(std::move(*held));
  }
  return runtimes;
}

class Scout {
 public:
  Scout(const Context& context, const Hardware& hardware, Lineup& lineup)
      : context_(context), hardware_(hardware), lineup_(lineup) {}

  void add(const ProviderSpec& spec, const Installed& runtime) {
    const auto source = find_source(context_, {.spec = &spec}, runtime);
    if (!source) return;
    // Builds of one release have the same CPU provider, and a plugin is the same in any runtime.
    const std::string identity = fmt::format(
        "{} {}", spec.name,
        &spec == &kCpu && is_official(runtime.build) ? runtime.build.version : source->build.id());
    if (!seen_.insert(identity).second || !can_start(spec, runtime, *source)) return;
    Contender contender{runtime.build.id(), runtime.info().path.string(), {{.spec = &spec}}};
    if (&spec == &kTensorRt) contender.providers.push_back({.spec = &kCuda});
    lineup_.contenders.push_back(contender);
    if (&spec != &kOpenVino || !has_gpu(hardware_, Vendor::intel)) return;
    for (const char* device : {"GPU", "NPU"}) {
      contender.providers[0].set("device_type", device);
      lineup_.contenders.push_back(contender);
    }
  }

 private:
  bool can_start(const ProviderSpec& spec, const Installed& runtime, const ProviderSource& source) {
    if (&spec == &kCpu) return true;
    const ProviderReport report = diagnose(
        hardware_, spec,
        {.runtime = runtime.build.id(),
         .source = source.build,
         .dependencies = find_dependencies(needs_of(spec, source), library_folders(context_))});
    // With nothing in its way and no attempt made, a provider counts as failed.
    if (report.status == ProviderStatus::failed) return true;
    lineup_.notes.push_back(
        fmt::format("`{}` of {} was not raced: {}.", spec.name, source.build.id(), report.reason));
    return false;
  }

  const Context& context_;
  const Hardware& hardware_;
  Lineup& lineup_;
  std::set<std::string> seen_;
};

void recommend(const Context& context, const Hardware& hardware, const Model& model,
               Lineup& lineup) {
  const std::vector<Installed> installed = list_usable(context);
  const auto lacks = [&](std::string_view flavour) {
    return std::ranges::none_of(
        installed, [&](const Installed& each) { return each.build.flavour == flavour; });
  };
  for (const RuntimeBuild& build :
       choose_runtime(hardware, offers_for(context, hardware.machine.platform)).builds) {
    if (build.flavour == kDefaultFlavour || !lacks(build.flavour)) continue;
    lineup.worth_installing = build.id();
    lineup.notes.push_back(fmt::format(
        "{} could use this machine's accelerator: run `ortune doctor --fix`, then tune again.",
        build.id()));
    return;
  }
  const bool suits = contains(hardware.machine.cpu, "Intel") ||
                     contains(hardware.machine.cpu, "Xeon") ||
                     model.info().operators.contains("Conv");
  if (!suits || !lacks("openvino") || runtime_to_install(hardware, kOpenVino).empty()) return;
  lineup.worth_installing = "openvino";
  lineup.notes.emplace_back(
      "OpenVINO can be faster on Intel CPUs and on convolutions: run `ortune runtime install "
      "openvino`, then tune again.");
}

}  // namespace

std::string Contender::name() const {
  const std::string names =
      !rewrites.empty() && rewrites.back().name == kKernelsRewrite ? "fused, kernels" : "fused";
  return fmt::format("{} ({}){}", fmt::join(texts_of(providers), " + "), runtime,
                     rewrites.empty() ? "" : ", " + names);
}

Lineup line_up(const Context& context, const Model& model, const Runtime& reference,
               const TuneOptions& options) {
  Lineup lineup;
  if (!is_auto(options.providers)) {
    const Providers providers = parse_providers(options.providers);
    const Runtime runtime = open_runtime(context, options.runtime, providers);
    if (texts_of(providers) != texts_of({{}})) {
      lineup.contenders.push_back({runtime.id(), runtime.path().string(), providers});
    }
    return lineup;
  }
  const Hardware hardware = Hardware::probe(context);
  const std::vector<Installed> runtimes =
      runtimes_to_race(context, reference, !options.runtime.empty());
  Scout scout(context, hardware, lineup);
  scout.add(kCpu, runtimes[0]);
  lineup.contenders.clear();
  for (const ProviderSpec* spec : all_providers()) {
    if (spec == &kCpu || spec == &kPlugin) continue;
    for (const Installed& runtime : runtimes) scout.add(*spec, runtime);
  }
  for (const Installed& each : list_usable(context)) {
    if (each.build.kind() != RuntimeKind::plugin || find_flavour(each.build.flavour) != nullptr) {
      continue;
    }
    lineup.contenders.push_back({reference.id(),
                                 reference.path().string(),
                                 {ProviderChoice::parse("plugin:library=" + each.build.id())}});
  }
  for (const Installed& runtime : runtimes) scout.add(kCpu, runtime);
  if (options.runtime.empty()) recommend(context, hardware, model, lineup);
  return lineup;
}

std::vector<OptionChange> option_changes(const Contender& contender, bool lossy) {
  const ProviderChoice& provider = contender.providers.front();
  const int release =
      version_numbers(contender.runtime.substr(contender.runtime.find('@') + 1)).at(1);
  std::vector<OptionChange> changes;
  for (const OptionSpec& option : provider.spec->options) {
    // Another device is a contender of its own.
    if (option.tuning.empty() || option.role == Role::device_kind || option.since > release ||
        (option.lossy && !lossy)) {
      continue;
    }
    if (provider.options.contains(std::string(option.key))) continue;
    for (const std::string& value : split(option.tuning, '|')) {
      changes.push_back({std::string(option.key), value});
    }
  }
  return changes;
}

}  // namespace ortune
