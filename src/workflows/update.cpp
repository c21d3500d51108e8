#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/files.h"
#include "base/platform/system.h"
#include "base/version_number.h"
#include "hardware/machine.h"
#include "ortune/error.h"
#include "ortune/runtime_update.h"
#include "runtimes/flavours.h"
#include "runtimes/locate.h"
#include "runtimes/resolve.h"
#include "tune/tuning.h"
#include "workflows/probe.h"

namespace ortune {
namespace {

RuntimeBuild pin_to_move(const Context& context, const std::string& flavour) {
  const std::string platform(platform::name());
  const Pins pins = read_pins(context, platform);
  const std::string wanted = flavour.empty() ? resolve({}, platform, pins).build.flavour : flavour;
  const auto pin = std::ranges::find(pins, wanted, &RuntimeBuild::flavour);
  if (pin == pins.end()) {
    throw Error(
        ErrorCode::invalid_lock, "there is no pin to move",
        is_file(context.options().lock_file)
            ? fmt::format("`{}` pins no `{}` for {}", context.options().lock_file.string(), wanted,
                          platform)
            : "there is no `ortune.lock` in this folder or above it",
        fmt::format("pin the version in use with `ortune runtime install {}@VERSION --lock`",
                    wanted));
  }
  if (pin->kind() != RuntimeKind::runtime) {
    throw Error(ErrorCode::unsupported, fmt::format("cannot compare versions of `{}`", wanted),
                "it is not a runtime",
                fmt::format("move its pin with `ortune runtime install {}@latest --lock`", wanted));
  }
  return *pin;
}

std::vector<std::string> providers_for(const Context& context, const Installed& runtime,
                                       UpdateReport& report) {
  const Flavour* flavour = find_flavour(runtime.build.flavour);
  if (flavour == nullptr || flavour->provider == kCpu.name) return {"cpu"};
  const std::string failure =
      probe(context, runtime.info().path, ProviderChoice::parse(flavour->provider));
  if (failure.empty()) return {std::string(flavour->provider)};
  report.notes.push_back(fmt::format("The models ran on the CPU, because `{}` is not ready: {}.",
                                     flavour->provider, failure));
  return {"cpu"};
}

std::optional<Ratio> time_both(Entrant& before, Entrant& after, double item_seconds,
                               const Budget& budget) {
  constexpr int kFewestRounds = 4;
  constexpr int kMostRounds = 40;
  const double items = std::clamp(budget.seconds() / (2 * kMostRounds) / item_seconds, 1.0, 1e5);
  Race race;
  while (race.next_round() < kFewestRounds ||
         (race.next_round() < kMostRounds && budget.timeout() > 0)) {
    race.play({&before, &after}, {.items = static_cast<std::size_t>(items)});
  }
  const auto comparison = race.compare(before, after);
  return comparison ? std::optional(comparison->speedup) : std::nullopt;
}

/// `old_runtime` and `new_runtime` lack their settings.
ModelChange try_model(const Context& context, const UpdateOptions& options,
                      const UpdateModel& subject, Candidate old_runtime, Candidate new_runtime) {
  // The budget is for timing; loading and checking take what they take.
  const TuneOptions how{.accuracy = Accuracy::exact,
                        .gate = options.gate,
                        .budget = options.budget,
                        .compile_budget = std::chrono::duration<double>(INFINITY)};
  Work work;
  work.inputs = {.texts = subject.texts, .calls = subject.calls};
  const TuningInputs inputs = prepare_inputs(context, subject.model, work, how);
  Environment environment{.machine = probe_machine(), .reference = old_runtime};
  environment.reference.settings = {.threads = environment.machine.cores};
  const auto runner = child_runner(context);
  Tuning tuning{*runner,     context, how,
                environment, inputs,  {*runner, options.budget.count(), context, "comparing"}};
  const Budget unlimited = tuning.budget.next(INFINITY);
  const Survey& survey = tuning.survey = run_survey(tuning, unlimited);
  Workload timed = survey.work;
  if (!timed.rows.empty()) {  // Whole calls could take minutes each.
    timed.items = survey.checked;
    timed.rows = rows_of_calls(timed);
  }

  old_runtime.settings = new_runtime.settings = survey.work.batching() == Batching::tokens
                                                    ? starting_point(space_for(tuning, old_runtime))
                                                    : environment.reference.settings;
  Entrant before{start_trial(tuning, old_runtime, {timed, survey.checked}, unlimited).instance};
  ModelChange change{.model = subject.model.name()};
  try {
    Started started = start_trial(tuning, new_runtime, {timed, survey.checked}, unlimited);
    const Judgement judgement = judge_exact(tuning, started.answers);
    change.relative_error = judgement.relative_error;
    change.failure = judgement.failure;
    Entrant after{std::move(started.instance)};
    change.speedup =
        time_both(before, after, survey.slowest_seconds, unlimited.next(options.budget.count()));
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) throw;
    change.failure = fmt::format("{}: {}", error.message(), error.cause());
  }
  tuning.budget.report_progress(true);
  if (change.failure.empty() && change.speedup &&
      change.speedup->value < 1 - options.max_slowdown && change.speedup->high < 1) {
    change.failure =
        fmt::format("it loses {:.0f}% of its speed", 100 * (1 - change.speedup->value));
  }
  return change;
}

}  // namespace

UpdateReport update_runtime(const Context& context, const UpdateOptions& options) {
  parse_providers(options.providers);  // Throws before anything is fetched.
  RuntimeSpec spec = RuntimeSpec::parse(options.to);
  UpdateReport report{.from = pin_to_move(context, spec.flavour),
                      .lock_file = context.options().lock_file};
  spec.flavour = report.from.flavour;
  const InstallRequest request =
      resolve(spec, report.from.platform, {},
              find_flavour(spec.flavour) != nullptr && spec.version.empty()
                  ? std::vector<Installed>()
                  : list_installed(context, report.from.platform));
  report.to = report.from;
  if (request.build.version == report.from.version ||
      (spec.version.empty() && is_older(request.build.version, report.from.version))) {
    return report;
  }

  const Installed before = locate_runtime(context, report.from.id());
  const RuntimeInfo after = perform(context, request).runtime;
  report.to = after.build;
  report.providers =
      is_auto(options.providers) ? providers_for(context, before, report) : options.providers;
  const Candidate old_runtime{report.from.id(), before.info().path.string(), report.providers};
  const Candidate new_runtime{report.to.id(), after.path.string(), report.providers};
  for (const UpdateModel& model : options.models) {
    report.models.push_back(try_model(context, options, model, old_runtime, new_runtime));
  }
  if (options.models.empty()) {
    report.notes.emplace_back("No model was named, so only a Conv and a MatMul were checked.");
    report.models.push_back(
        {.model = "(probe)",
         .failure = probe(context, after.path, parse_providers(report.providers)[0])});
  }
  report.held = std::ranges::all_of(report.models,
                                    [](const ModelChange& each) { return each.failure.empty(); });
  report.moved = report.held && !options.dry_run;
  if (report.moved) add_pins(context, {report.to});
  return report;
}

}  // namespace ortune
