#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/platform/system.h"
#include "base/version_number.h"
#include "hardware/machine.h"
#include "ortune/error.h"
#include "ortune/runtime_update.h"
#include "runtimes/flavours.h"
#include "runtimes/locate.h"
#include "runtimes/resolve.h"
#include "tune/child_trials.h"
#include "tune/prepare.h"
#include "tune/race.h"
#include "workflows/probe.h"

namespace ortune {
namespace {

constexpr std::size_t kOld = 0;
constexpr std::size_t kNew = 1;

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

/// Both do the same work in each round, and take turns at going first.
std::optional<Ratio> time_both(ChildTrials& trials, double unit_seconds, double budget) {
  constexpr int kLeastRounds = 4;
  constexpr int kMostRounds = 40;
  const double start = trials.elapsed();
  const auto count =
      static_cast<std::size_t>(std::clamp(budget / (2 * kMostRounds) / unit_seconds, 1.0, 1e5));
  std::array<Times, 2> times;
  for (int round = 0;
       round < kLeastRounds || (round < kMostRounds && trials.elapsed() - start < budget);
       ++round) {
    const auto turn = static_cast<std::size_t>(round);
    for (const std::size_t id : {turn % 2, 1 - (turn % 2)}) {
      times[id][round] = trials.time(id, {.first = turn * count, .count = count}, INFINITY).seconds;
    }
  }
  const auto comparison = compare(times[kOld], times[kNew]);
  return comparison ? std::optional(comparison->speedup) : std::nullopt;
}

ModelChange try_model(const Context& context, const UpdateOptions& options,
                      const UpdateModel& subject, const std::array<Target, 2>& targets) {
  const double budget = options.budget.count();
  Prepared prepared = prepare(context, subject.model,
                              {.texts = subject.texts,
                               .calls = subject.calls,
                               .accuracy = Accuracy::exact,
                               .gate = options.gate,
                               .budget = options.budget});
  prepared.job.target = targets[kOld];
  // The budget is for timing; loading and checking take what they take.
  ChildTrials trials(context, prepared.job, options.gate, {}, budget, "comparing");
  Settings settings = defaults_on(parse_providers(targets[kOld].providers), prepared.defaults,
                                  probe_machine().cores, Goal::throughput);
  const Survey& survey = trials.survey({.threads = settings.threads}, 1, INFINITY);
  if (!trials.judge_batching().failure.empty()) settings.batch = 1;
  if (!trials.job().is_text()) settings = {.threads = settings.threads};
  trials.start(kOld, settings, false, INFINITY);

  ModelChange change{.model = subject.model.name()};
  try {
    trials.aim(targets[kNew]);
    const Judgement judgement = trials.start(kNew, settings, false, INFINITY);
    change.relative_error = judgement.relative_error;
    change.failure = judgement.failure;
    change.speedup = time_both(trials, std::ranges::max(survey.seconds), budget);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) throw;
    change.failure = fmt::format("{}: {}", error.message(), error.cause());
  }
  trials.report_progress(true);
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
  const std::array targets{Target{before.info().path.string(), report.providers},
                           Target{after.path.string(), report.providers}};
  for (const UpdateModel& model : options.models) {
    report.models.push_back(try_model(context, options, model, targets));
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
