#include "ortune/tune.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/strings.h"
#include "hardware/machine.h"
#include "session/cache_key.h"
#include "session/known_issues.h"
#include "session/overrides.h"
#include "tune/child_trials.h"
#include "tune/prepare.h"
#include "tune/provider_race.h"
#include "tune/report.h"
#include "tune/search.h"
#include "tune/sizing.h"

namespace ortune {
namespace {

/// A batch size in a plan applies to all later inputs, so it must be known to be harmless.
void check_fixed_batch(const Job& job, const std::string& variance, std::optional<int> batch) {
  if (!variance.empty() && batch.value_or(1) != 1) {
    throw Error(ErrorCode::invalid_argument, "batching changes this model's vectors", variance,
                "leave out `--batch`");
  }
  if (!job.is_text() && !job.independent_rows &&
      batch.value_or(0) > (job.goal == Goal::latency ? 1 : 0)) {
    throw Error(ErrorCode::invalid_argument, "cannot tune this model with a batch size",
                "its rows have not proved independent of each other",
                "leave out `--batch`, or pass inputs of several rows");
  }
}

/// Whether a run got far enough to have beaten the earlier plan.
bool has_judged(const std::vector<Trial>& trials, const Settings& earlier) {
  return std::ranges::any_of(trials, [&](const Trial& trial) {
    return trial.settings == earlier && trial.verdict != Verdict::unfinished;
  });
}

std::optional<Plan> find_earlier(const Context& context, const Model& model, const TaskKey& task,
                                 const Setup& setup, const TuneOptions& options) {
  ContextOptions silent = context.options();
  silent.log = {};
  auto plan = find_plan(Context(silent), model, task, setup,
                        {.ranges = options.ranges,
                         .plan_file = options.plan_file,
                         .use_saved_plan = options.use_saved_plan,
                         .goal = options.goal});
  if (plan && overridden(plan->settings, options.overrides) != plan->settings) plan.reset();
  return plan;
}

/// One run of tune(): the survey, the race of providers, then the search for the winner's settings.
class Tuner {
 public:
  Tuner(const Context& context, const Prepared& prepared, const TuneOptions& options, Plan plan,
        Stopwatch watch)
      : context_(context),
        prepared_(prepared),
        options_(options),
        plan_(std::move(plan)),
        plain_(plain_settings(options.overrides, plan_.machine.cores)),
        budget_(options.budget.count()),
        trials_(context, prepared.job, options.gate, watch, budget_, "tuning") {}

  TuneReport run(const Lineup& lineup) {
    survey();
    ProviderRace race{.winner = {plan_.runtime, job().target.runtime, {{}}}};
    if (!lineup.contenders.empty()) race = run_race(race.winner, lineup.contenders);
    const Providers& providers = race.winner.providers;
    plan_.runtime = race.winner.runtime;
    plan_.providers = texts_of(providers);
    plan_.device = device_identity(context_, providers);
    if (!is_cpu_only(providers)) plan_.ranges = options_.ranges;
    plan_.only_by_name = !is_auto(options_.providers) && !is_cpu_only(providers) &&
                         race.trials[0].verdict != Verdict::slower;
    const auto earlier = find_earlier(context_, job().model, prepared_.task,
                                      {plan_.runtime, plan_.providers, plan_.machine}, options_);
    if (race.winning_row != 0 && race.unit_seconds > 0) scale_ = at_pace(scale_, race.unit_seconds);

    trials_.aim({race.winner.path, plan_.providers});
    trials_.allow_reloading();
    const SearchResult result =
        search(trials_, {.space = space_on(providers),
                         .baseline = plain_,
                         .earlier = earlier ? std::optional(earlier->settings) : std::nullopt,
                         .scale = scale_,
                         .budget = budget_,
                         .heat = providers[0].is_accelerator() ? 1 : heat_size(job().model)});
    trials_.report_progress(true);
    TuneReport report = make_report(result, race, lineup);
    const bool unjudged = earlier && !has_judged(result.trials, earlier->settings);
    const auto elsewhere = is_auto(options_.providers) ? unraced_plan(race) : std::nullopt;
    if (const auto& kept = elsewhere || !unjudged ? elsewhere : earlier) {
      report.plan = *kept;
      report.notes.emplace_back("There was no time to race the earlier plan, so it stays.");
    }
    return report;
  }

  [[nodiscard]] double elapsed() const { return trials_.elapsed(); }

 private:
  [[nodiscard]] const Job& job() const { return trials_.job(); }

  /// The plan in use so far, if the race did not get to its provider.
  [[nodiscard]] std::optional<Plan> unraced_plan(const ProviderRace& race) const {
    const Setup any{.runtime = options_.runtime.empty() ? "" : plan_.runtime,
                    .machine = plan_.machine};
    auto plan = find_earlier(context_, job().model, prepared_.task, any, options_);
    if (!plan || race.trials.empty()) return std::nullopt;
    bool entered = race.interrupted;
    for (std::size_t i = 0; i < race.trials.size(); ++i) {
      const Trial& row = race.trials[i];
      if (row.runtime != plan->runtime ||
          parse_providers(row.providers)[0].spec != parse_providers(plan->providers)[0].spec) {
        continue;
      }
      if (i == race.winning_row || row.verdict != Verdict::unfinished) return std::nullopt;
      entered = true;
    }
    return entered ? plan : std::nullopt;
  }

  void survey() {
    const double before = trials_.elapsed();
    const auto latency_rows =
        static_cast<std::size_t>(std::max(1, options_.overrides.batch.value_or(1)));
    const Survey& survey = trials_.survey(plain_, latency_rows, budget_);
    if (const Judgement finite = judge_finite(survey.reference); !finite.failure.empty()) {
      throw Error(ErrorCode::invalid_input, "the model as given does not pass the gate",
                  finite.failure, "pass `--inputs` that it gives finite outputs for");
    }
    random_ = survey.random;
    scale_ = scale_for(job(), survey, budget_, plan_.machine.cores);
    scale_.start_seconds = trials_.elapsed() - before;
    trials_.set_baseline_batch(scale_.block);
    trials_.set_compile_budget(options_.compile_budget.count());
    variance_ = trials_.judge_batching().failure;
    check_fixed_batch(job(), variance_, options_.overrides.batch);
  }

  [[nodiscard]] Space space_on(const Providers& providers) const {
    Space space = space_for(prepared_, job(), scale_, options_, plan_.machine.cores, providers);
    space.invariant = variance_.empty();
    space.keep_graph = random_ || providers[0].spec->compiles;
    return space;
  }

  ProviderRace run_race(const Contender& reference, std::vector<Contender> contenders) {
    const bool named = !is_auto(options_.providers);
    // Outputs that cannot be compared cannot vouch for another provider.
    if (random_ && !named) return {.winner = reference};
    const auto aim = [&](const Contender& contender) {
      trials_.aim({contender.path, texts_of(contender.providers)});
      return starting_points(space_on(contender.providers)).front();
    };
    return race_providers(trials_, {.reference = reference,
                                    .contenders = std::move(contenders),
                                    .named = named,
                                    .lossy = !random_ && is_looser_than_exact(options_.gate),
                                    .scale = scale_,
                                    .budget = budget_,
                                    .aim = aim});
  }

  TuneReport make_report(const SearchResult& result, const ProviderRace& race,
                         const Lineup& lineup) {
    const Trial& chosen = result.trials[result.chosen];
    plan_.settings = chosen.settings;
    plan_.speedup = chosen.speedup.value_or(Ratio{});
    plan_.relative_error = chosen.relative_error.value_or(0);
    if (plan_.relative_error > Gate().max_relative_error) plan_.accuracy = Accuracy::fast;
    plan_.tuned_at_ms =
        std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
    TuneReport report{.plan = plan_,
                      .trials = result.trials,
                      .notes = prepared_.notes,
                      .worth_installing = lineup.worth_installing,
                      .compile_seconds = trials_.compile_seconds(),
                      .interrupted = result.interrupted || race.interrupted};
    add_provider_rows(race, report);
    describe_work(job(), scale_.block, report);
    add_notes(job(), random_, variance_, report);
    report.notes.insert(report.notes.end(), lineup.notes.begin(), lineup.notes.end());
    if (result.skipped > 0 && !result.interrupted) {
      report.notes.push_back(
          fmt::format("The budget left {} untried; raise `--budget` to race more.",
                      counted(result.skipped, "candidate")));
    }
    return report;
  }

  const Context& context_;
  const Prepared& prepared_;
  const TuneOptions& options_;
  Plan plan_;
  Settings plain_;
  double budget_;
  ChildTrials trials_;
  Scale scale_;
  std::string variance_;  ///< Why the model cannot be batched; empty if it can.
  bool random_ = false;
};

}  // namespace

TuneReport tune(const Context& context, const Model& model, const TuneOptions& options) {
  const Providers providers = parse_providers(options.providers);
  overridden({}, options.overrides);  // Throws for values out of range.
  Prepared prepared = prepare(context, model, options);
  const Runtime reference = Runtime::open(context, options.runtime);
  const Lineup lineup = line_up(context, prepared.job.model, reference, options);
  const Stopwatch watch;
  prepared.job.target = {reference.path().string(), texts_of({{}})};

  const Plan identity{.model_digest = model.digest(),
                      .task = prepared.task.name,
                      .task_options = prepared.task.options,
                      .goal = options.goal,
                      .gate = options.gate,
                      .runtime = reference.id(),
                      .providers = prepared.job.target.providers,
                      .machine = probe_machine()};
  warn_of_known_issues(context, prepared.job.model, providers, reference.version(),
                       identity.machine);
  // A store that cannot take the plan, or a plan file that does not fit, should be known before
  // the budget is spent.
  if (options.save) reserve_plan_file(context, identity);
  find_earlier(context, model, prepared.task, {.machine = identity.machine}, options);

  Tuner tuner(context, prepared, options, identity, watch);
  TuneReport report;
  try {
    report = tuner.run(lineup);
  } catch (const Error& error) {
    rethrow_for_user(error, options, tuner.elapsed());
  }
  report.trials[0].runtime = identity.runtime;
  report.trials[0].providers = identity.providers;
  if (options.save) {
    report.saved_to = reserve_plan_file(context, report.plan);
    report.plan.save(report.saved_to);
  }
  report.seconds = watch.seconds();
  return report;
}

}  // namespace ortune
