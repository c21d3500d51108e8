#include "tune/missing_runtimes.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/platform/system.h"
#include "base/strings.h"
#include "engine/diagnose.h"
#include "engine/provider_source.h"
#include "runtimes/build.h"
#include "runtimes/choose.h"
#include "runtimes/flavours.h"
#include "runtimes/lease.h"
#include "runtimes/lock_file.h"
#include "runtimes/plans_only.h"

namespace ortune {
namespace {

struct MissingRuntime {
  std::string spec;
  std::string flavour;
  std::string promise;  ///< Why it is worth having, as a clause.
};

std::vector<RuntimeBuild> suited_builds(const Context& context, const Hardware& hardware) {
  return choose_runtime(hardware, offers_for(context, hardware.machine.platform)).builds;
}

std::vector<MissingRuntime> missing_runtimes(const Context& context, const Hardware& hardware,
                                             const Model& model) {
  const std::vector<Installed> installed = list_usable(context);
  std::vector<MissingRuntime> missing;
  const auto lacks = [&](std::string_view flavour) {
    return std::ranges::count(missing, flavour, &MissingRuntime::flavour) == 0 &&
           std::ranges::none_of(
               installed, [&](const Installed& each) { return each.build.flavour == flavour; });
  };
  for (const RuntimeBuild& build : suited_builds(context, hardware)) {
    if (build.flavour == kDefaultFlavour || !lacks(build.flavour)) continue;
    missing.push_back(
        {build.id(), build.flavour, build.id() + " could use this machine's accelerator"});
  }
  const bool suits = contains(hardware.machine.cpu, "Intel") ||
                     contains(hardware.machine.cpu, "Xeon") ||
                     model.info().operators.contains("Conv");
  const std::string flavour = runtime_to_install(hardware, kOpenVino);
  if (suits && !flavour.empty() && std::ranges::all_of(words_of(kOpenVino.flavours), lacks)) {
    missing.push_back(
        {flavour, flavour, "OpenVINO can be faster on Intel CPUs and on convolutions"});
  }
  return missing;
}

/// Empty unless the lock file keeps this runtime out of the race.
std::string note_on_lock(const Pins& pins, const MissingRuntime& runtime) {
  if (pins.empty() || std::ranges::count(pins, runtime.flavour, &RuntimeBuild::flavour) > 0) {
    return {};
  }
  return fmt::format(
      "{}, but the lock file does not pin it: run `ortune runtime install {} --lock`, then tune "
      "again.",
      runtime.promise, runtime.spec);
}

/// The report comes minutes later, so the user is told at once too.
void warn_and_note(const Context& context, std::string note, Environment& found) {
  context.log(LogLevel::warning, note);
  found.notes.push_back(std::move(note));
}

/// Tuning goes on without what cannot be installed.
void attempt_install(const Context& context, const std::string& what,
                     const std::function<void()>& install, Environment& found) try {
  install();
  found.notes.push_back(fmt::format("Installed {}.", what));
} catch (const Error& error) {
  if (error.code() == ErrorCode::cancelled) throw;
  warn_and_note(context, fmt::format("Could not install {}: {}.", what, error.what()), found);
}

}  // namespace

void install_missing_runtimes(const Context& context, const Model& model,
                              const TuneOptions& options, Environment& found) {
  if (!options.runtime.empty() || !is_auto(options.providers)) {
    warn_and_note(context,
                  fmt::format("`--install` installed nothing, since `{}` fixes what is raced.",
                              options.runtime.empty() ? "--provider" : "--runtime"),
                  found);
    return;
  }
  const std::size_t earlier_notes = found.notes.size();
  const Hardware hardware = Hardware::probe(context);
  const Pins pins = read_pins(context, platform::name());
  for (const MissingRuntime& runtime : missing_runtimes(context, hardware, model)) {
    if (std::string note = note_on_lock(pins, runtime); !note.empty()) {
      warn_and_note(context, std::move(note), found);
      continue;
    }
    const auto install = [&] {
      for (const Installation& each : ensure_runtime(context, runtime.spec).installed) {
        // A pin is a choice that the user has made for every command.
        if (each.changed) set_for_plans_only(context, each.runtime.build, !each.runtime.pinned);
      }
    };
    attempt_install(context, runtime.spec, install, found);
  }
  for (const RuntimeBuild& build : suited_builds(context, hardware)) {
    if (build.kind() != RuntimeKind::runtime || !is_available(context, build.id()) ||
        !lacks_toolkit(context, kCuda, build)) {
      continue;
    }
    // TensorRT takes gigabytes, so it is left out, as it is by `doctor --fix`.
    const auto install = [&] {
      ensure_runtime(context, build.id(), {.cuda_libraries = true, .tensorrt = false});
    };
    attempt_install(context, "NVIDIA's libraries for " + build.id(), install, found);
  }
  if (found.notes.size() == earlier_notes) {
    found.notes.emplace_back("`--install` found no further runtime that is likely to be faster.");
  }
}

void recommend_runtimes(const Context& context, const Hardware& hardware, const Model& model,
                        const TuneOptions& options, Environment& found) {
  const std::vector<MissingRuntime> missing = missing_runtimes(context, hardware, model);
  if (!missing.empty()) found.worth_installing = missing[0].spec;
  if (options.install) return;
  const Pins pins = read_pins(context, platform::name());
  for (const MissingRuntime& runtime : missing) {
    const std::string locked = note_on_lock(pins, runtime);
    found.notes.push_back(
        locked.empty() ? runtime.promise + ": pass `--install` to fetch and race it." : locked);
  }
}

}  // namespace ortune
