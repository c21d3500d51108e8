#include "tune/environment.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/strings.h"
#include "base/version_number.h"
#include "engine/configure.h"
#include "engine/diagnose.h"
#include "engine/known_issues.h"
#include "engine/provider_source.h"
#include "engine/runtime_access.h"
#include "hardware/devices.h"
#include "hardware/machine.h"
#include "runtimes/build.h"
#include "runtimes/flavours.h"
#include "runtimes/lease.h"
#include "runtimes/lock_file.h"
#include "tune/missing_runtimes.h"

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

/// Adds the provider to the rivals if the runtime holds it, it can start, and it is not in `seen`.
void add_rival(const Context& context, const Hardware& hardware, const ProviderSpec& spec,
               const Installed& runtime, std::set<std::string>& seen, Environment& found) {
  const auto source = find_source(context, {.spec = &spec}, runtime);
  if (!source) return;
  // Builds of one release have the same CPU provider, and a plugin is the same in any runtime.
  const std::string identity = fmt::format(
      "{} {}", spec.name,
      &spec == &kCpu && is_official(runtime.build) ? runtime.build.version : source->build.id());
  if (!seen.insert(identity).second) return;
  if (&spec != &kCpu) {
    const ProviderReport report = diagnose(
        hardware, spec,
        {.runtime = runtime.build.id(),
         .source = source->build,
         .dependencies = find_dependencies(needs_of(spec, *source), library_folders(context))});
    // The status is `failed` when nothing is in the way, because no attempt was made.
    if (report.status != ProviderStatus::failed) {
      found.notes.push_back(fmt::format("`{}` of {} was not raced: {}.", spec.name,
                                        source->build.id(), report.reason));
      return;
    }
  }

  Candidate rival{runtime.build.id(), runtime.info().path.string(), {std::string(spec.name)}};
  if (&spec == &kTensorRt) rival.providers.emplace_back(kCuda.name);
  found.rivals.push_back(rival);
  if (&spec != &kOpenVino || !has_gpu(hardware, Vendor::intel)) return;
  for (const char* device : {"GPU", "NPU"}) {
    found.rivals.push_back(with_option(rival, {"device_type", device}));
  }
}

}  // namespace

Environment find_environment(const Context& context, const Model& model,
                             const TuneOptions& options) {
  const Runtime reference = Runtime::open(context, options.runtime);
  const Providers named = parse_providers(options.providers);
  const Hardware hardware = Hardware::probe(context);
  Environment found{.machine = hardware.machine, .memory = usable_memory(), .gpus = hardware.gpus};
  warn_of_known_issues(context, model, named, reference.version(), found.machine);
  // Left to count its own threads in a confined process, ONNX Runtime would pin them to cores that
  // the candidates may not use.
  const Overrides& fixed = options.overrides;
  found.reference = {
      .runtime = reference.id(),
      .library = reference.path().string(),
      .settings = {.threads = fixed.threads.value_or(is_confined() ? found.machine.cores : 0),
                   .optimization = fixed.optimization.value_or(Optimization::all),
                   .assume_independent_rows = fixed.assume_independent_rows.value_or(false)}};

  if (options.install) install_missing_runtimes(context, model, options, found);
  if (!is_auto(options.providers)) {
    const Runtime runtime = open_runtime(context, options.runtime, named);
    if (texts_of(named) != found.reference.providers) {
      found.rivals.push_back({runtime.id(), runtime.path().string(), texts_of(named)});
    }
    return found;
  }

  const std::vector<Installed> runtimes =
      runtimes_to_race(context, reference, !options.runtime.empty());
  std::set<std::string> seen;
  add_rival(context, hardware, kCpu, runtimes[0], seen, found);
  found.rivals.clear();  // That was the reference, which now counts as seen.
  for (const ProviderSpec* spec : all_providers()) {
    if (spec == &kCpu || spec == &kPlugin) continue;
    for (const Installed& runtime : runtimes) {
      add_rival(context, hardware, *spec, runtime, seen, found);
    }
  }
  for (const Installed& each : list_usable(context)) {
    if (each.build.kind() != RuntimeKind::plugin || find_flavour(each.build.flavour) != nullptr) {
      continue;
    }
    const ProviderChoice plugin = ProviderChoice::parse("plugin:library=" + each.build.id());
    found.rivals.push_back({reference.id(), reference.path().string(), {plugin.text()}});
  }
  for (const Installed& runtime : runtimes) {
    add_rival(context, hardware, kCpu, runtime, seen, found);
  }
  if (options.runtime.empty()) recommend_runtimes(context, hardware, model, options, found);
  return found;
}

Candidate with_option(Candidate candidate, const OptionChange& change) {
  ProviderChoice provider = candidate.provider();
  provider.set(change.key, change.value);
  candidate.providers[0] = provider.text();
  return candidate;
}

Candidate with_option_toggled(Candidate candidate, const OptionChange& change) {
  Candidate changed = with_option(candidate, change);
  if (changed != candidate) return changed;
  ProviderChoice provider = candidate.provider();
  provider.options.erase(change.key);
  candidate.providers[0] = provider.text();
  return candidate;
}

std::vector<OptionChange> option_changes(const Candidate& candidate, bool lossy) {
  const ProviderChoice provider = candidate.provider();
  const int release =
      version_numbers(candidate.runtime.substr(candidate.runtime.find('@') + 1)).at(1);
  std::vector<OptionChange> changes;
  for (const OptionSpec& option : provider.spec->options) {
    // Another device is a rival of its own.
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
