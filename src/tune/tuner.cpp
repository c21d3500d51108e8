#include "tune/tuner.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/strings.h"
#include "engine/cache_key.h"
#include "pipeline/rows.h"
#include "plan/overrides.h"
#include "plan/settings_json.h"
#include "tasks/names.h"
#include "tune/precision/child_lab.h"
#include "tune/precision/lab_host.h"
#include "tune/report.h"
#include "tune/sizing.h"

namespace ortune {
namespace {

constexpr double kBucketShare = 0.2;

/// A batch size in a plan applies to all later inputs, so it must be known to be harmless.
void check_fixed_batch(const Job& job, const std::string& variance, std::optional<int> batch) {
  if (!variance.empty() && batch.value_or(1) != 1) {
    throw Error(ErrorCode::invalid_argument, "batching changes this model's vectors", variance,
                "leave out `--batch`");
  }
  if (job.is_tensors() && !job.independent_rows &&
      batch.value_or(0) > (job.goal == Goal::latency ? 1 : 0)) {
    throw Error(ErrorCode::invalid_argument, "cannot tune this model with a batch size",
                "its rows have not proved independent of each other",
                "leave out `--batch`; or pass inputs of several rows, and "
                "`--assume-independent-rows` if you know that they are");
  }
}

/// Whether a run got far enough to have beaten the earlier plan.
bool has_judged(const std::vector<Trial>& trials, const Settings& earlier) {
  return std::ranges::any_of(trials, [&](const Trial& trial) {
    return trial.settings == earlier && trial.verdict != Verdict::unfinished;
  });
}

}  // namespace

std::optional<Plan> find_earlier(const Context& context, const Model& model, const TaskKey& task,
                                 const Setup& setup, const TuneOptions& options, Accuracy loosest) {
  ContextOptions silent = context.options();
  silent.log = [](LogLevel, std::string_view) {};
  auto plan = find_plan(Context(silent), model, task, setup,
                        {.ranges = options.ranges,
                         .plan_file = options.plan_file,
                         .use_saved_plan = options.use_saved_plan,
                         .goal = options.goal,
                         .accuracy = loosest})
                  .plan;
  if (plan && overridden(plan->settings, options.overrides) != plan->settings) plan.reset();
  return plan;
}

Tuner::Tuner(const Context& context, const Prepared& prepared, const TuneOptions& options,
             Plan plan, Stopwatch watch)
    : context_(context),
      prepared_(prepared),
      options_(options),
      plan_(std::move(plan)),
      plain_(plain_settings(options.overrides, plan_.machine.cores)),
      budget_(options.budget.count()),
      trials_(context, prepared.job, options.gate, watch, budget_, "tuning"),
      race_{.winner = {plan_.runtime, prepared.job.target.runtime, {{}}}},
      notes_(prepared.notes),
      standards_(prepared.standards),
      items_{.model = prepared.job.model, .task = prepared.job.task} {}

TuneReport Tuner::run(const Lineup& lineup) {
  if (options_.max_p95 && job().task == kTranscribeTask) {
    throw Error(ErrorCode::invalid_argument, "`--max-p95` does not apply to speech",
                "a clip takes as many calls as it has tokens",
                "tune with `--goal latency`, and check with `ortune bench --max-p95`");
  }
  survey();
  settle_standards();
  // The race leaves more of the budget if precisions are to follow.
  const double race_share = lineup.contenders.empty() ? 0.3 : 0.6;
  run_race(lineup.contenders, budget_ * (may_lower_precision(race_.winner) ? race_share : 1));
  const Contender& winner = race_.winner;
  plan_.runtime = winner.runtime;
  plan_.providers = texts_of(winner.providers);
  plan_.device = device_identity(context_, winner.providers);
  if (!is_cpu_only(winner.providers)) plan_.ranges = options_.ranges;
  plan_.only_by_name = !is_auto(options_.providers) && !is_cpu_only(winner.providers) &&
                       race_.trials[0].verdict != Verdict::slower;
  const auto earlier = find_earlier(context_, job().model, prepared_.task,
                                    {plan_.runtime, plan_.providers, plan_.machine}, options_);
  auto earlier_settings = earlier ? std::optional(earlier->settings) : std::nullopt;
  if (earlier_settings && may_use_buckets()) {
    earlier_settings->buckets.clear();  // They are derived afresh.
    earlier_settings->length_buckets.clear();
  }
  if (race_.winning_row != 0 && race_.unit_seconds > 0) {
    scale_ = at_pace(scale_, race_.unit_seconds);
  }
  trials_.allow_reloading();
  plan_.recipe = with_samples(winner, space_on(winner).defaults);

  apply_limits();
  const double for_buckets = may_use_buckets() ? kBucketShare * budget_ : 0;
  budget_ -= for_buckets;
  TuneReport report =
      may_lower_precision(winner) && !race_.interrupted
          ? run_lossy(earlier_settings)
          : exact_report(search_on(winner, space_on(winner), earlier_settings, budget_));
  budget_ += for_buckets;
  keep_measured_batch(report);
  if (for_buckets > 0 && !report.interrupted) race_buckets(report);
  trials_.report_progress(true);
  report.notes.insert(report.notes.begin(), notes_.begin(), notes_.end());
  report.notes.insert(report.notes.end(), lineup.notes.begin(), lineup.notes.end());
  report.worth_installing = lineup.worth_installing;
  report.compile_seconds = trials_.compile_seconds();

  const bool unjudged = earlier && !options_.max_p95 && !options_.max_memory && for_buckets == 0 &&
                        !has_judged(report.trials, earlier->settings);
  const auto elsewhere = is_auto(options_.providers) ? unraced_plan() : std::nullopt;
  if (const auto& kept = elsewhere || !unjudged ? elsewhere : earlier) {
    (report.stricter.empty() ? report.plan : report.stricter[0]) = *kept;
    report.notes.emplace_back(
        fmt::format("There was no time to race the earlier {}plan, so it stays.",
                    report.stricter.empty() ? "" : "exact "));
  }
  return report;
}

void Tuner::apply_limits() {
  trials_.set_limits(options_.max_p95 ? std::optional(options_.max_p95->count()) : std::nullopt,
                     options_.max_memory);
}

/// Large calls were cut to be timed, and the limits hold only if later ones are cut alike.
void Tuner::keep_measured_batch(TuneReport& report) const {
  if ((!options_.max_p95 && !options_.max_memory) || options_.overrides.batch ||
      !job().independent_rows) {
    return;
  }
  const auto cut = [rows = space_on(race_.winner).rows](Plan& plan) {
    if (plan.settings.batch == 0) plan.settings.batch = static_cast<int>(rows);
  };
  cut(report.plan);
  std::ranges::for_each(report.stricter, cut);
}

/// The plan in use so far, if the race did not get to its provider.
std::optional<Plan> Tuner::unraced_plan() const {
  const Setup any{.runtime = options_.runtime.empty() ? "" : plan_.runtime,
                  .machine = plan_.machine};
  auto plan = find_earlier(context_, job().model, prepared_.task, any, options_);
  if (!plan || race_.trials.empty()) return std::nullopt;
  bool entered = race_.interrupted;
  for (std::size_t i = 0; i < race_.trials.size(); ++i) {
    const Trial& row = race_.trials[i];
    if (row.runtime != plan->runtime ||
        parse_providers(row.providers)[0].spec != parse_providers(plan->providers)[0].spec) {
      continue;
    }
    if (i == race_.winning_row || row.verdict != Verdict::unfinished) return std::nullopt;
    entered = true;
  }
  return entered ? plan : std::nullopt;
}

void Tuner::survey() {
  const double before = elapsed();
  const auto latency_rows =
      static_cast<std::size_t>(std::max(1, options_.overrides.batch.value_or(1)));
  std::string non_finite;
  try {
    const Survey& survey = trials_.survey(plain_, latency_rows, budget_);
    non_finite = judge_finite(survey.reference).failure;
    random_ = survey.random;
    if (survey.optimization < plain_.optimization) {
      plain_.optimization = survey.optimization;
      notes_.push_back(
          fmt::format("ONNX Runtime's optimiser breaks this graph, so every candidate and the "
                      "baseline have `--optimization {}`.",
                      to_string(survey.optimization)));
    }
    scale_ = scale_for(job(), survey, budget_, plan_.machine.cores);
  } catch (const Error& error) {
    if (!contains(error.cause(), "NaN or Inf")) throw;
    non_finite = error.cause();
  }
  if (!non_finite.empty()) {
    throw Error(ErrorCode::invalid_input, "the model as given does not pass the gate",
                non_finite + where_non_finite(trials_, job(), non_finite, budget_),
                "pass `--inputs` that it gives finite outputs for");
  }
  if (job().task == kTensorsTask && !job().independent_rows &&
      batch_rows(job().model.info(), job().calls[0]) > 1) {
    notes_.emplace_back(
        "Calls run whole, since the graph does not prove its rows independent. `--verbose` says "
        "why, and `--assume-independent-rows` declares that they are.");
  }
  scale_.start_seconds = elapsed() - before;
  trials_.set_baseline_batch(job().is_text() ? scale_.block : 1);
  trials_.set_compile_budget(options_.compile_budget.count());
  variance_ = trials_.judge_batching().failure;
  check_fixed_batch(job(), variance_, options_.overrides.batch);
}

bool Tuner::may_lower_precision(const Contender& contender) const {
  return !standards_.empty() && !offers_for(prepared_.parts, contender).empty();
}

Space Tuner::space_on(const Contender& contender) const {
  Space space =
      space_for(prepared_, job(), scale_, options_, plan_.machine.cores, contender.providers);
  space.invariant = variance_.empty();
  if (plain_.optimization != Optimization::all) space.fixed.optimization = plain_.optimization;
  // Each level of optimisation would leave another copy of a rewritten graph in the cache.
  space.keep_graph =
      random_ || contender.providers[0].spec->compiles || !contender.rewrites.empty();
  return space;
}

void Tuner::run_race(std::vector<Contender> contenders, double budget) {
  const bool named = !is_auto(options_.providers) && !contenders.empty();
  // Outputs that cannot be compared cannot vouch for another provider or graph.
  if (random_ && !named) return;
  const auto rewrites = [&](const ProviderSpec& provider) {
    return random_ ? std::vector<Rewrite>() : exact_rewrites(prepared_.parts, provider);
  };
  if (contenders.empty() && rewrites(kCpu).empty()) return;
  const auto aim = [&](const Contender& contender) {
    trials_.aim({contender.path, texts_of(contender.providers), contender.rewrites});
    return starting_points(space_on(contender)).front();
  };
  race_ = race_providers(trials_, {.reference = race_.winner,
                                   .contenders = std::move(contenders),
                                   .named = named,
                                   .lossy = !random_ && is_looser_than_exact(options_.gate),
                                   .scale = scale_,
                                   .budget = budget,
                                   .aim = aim,
                                   .rewrites = rewrites});
}

Recipe Tuner::with_samples(const Contender& contender, const Settings& settings) {
  Recipe recipe{contender.rewrites};
  if (recipe.rewrites.empty()) return recipe;
  try {
    Job sampling = job();
    sampling.target = {contender.path, texts_of(contender.providers), recipe.rewrites};
    sampling.calls = {prepared_.sample()};
    recipe.samples =
        trials_.ask(kMakeSamples, sampling, {{"settings", settings}}, trials_.elapsed() + left());
  } catch (const Error& error) {
    notes_.push_back(
        fmt::format("No other machine will use the rewrites ({}), since they could "
                    "not be given samples to check them on: {}.",
                    describe(recipe), error.cause()));
  }
  return recipe;
}

SearchResult Tuner::search_on(const Contender& contender, const Space& space,
                              const std::optional<Settings>& earlier, double budget) {
  trials_.aim({contender.path, texts_of(contender.providers), contender.rewrites, true});
  return search(trials_,
                {.space = space,
                 .baseline = plain_,
                 .earlier = earlier,
                 .scale = scale_,
                 .budget = budget,
                 .heat = contender.providers[0].is_accelerator() ? 1 : heat_size(job().model)});
}

TuneReport Tuner::exact_report(const SearchResult& result) {
  const Trial& chosen = result.trials[result.chosen];
  Plan plan = plan_;
  plan.settings = chosen.settings;
  plan.speedup = chosen.speedup.value_or(Ratio{});
  plan.relative_error = chosen.relative_error.value_or(0);
  plan.reference_optimization = plain_.optimization;
  if (plan.relative_error > Gate().max_relative_error) plan.accuracy = Accuracy::fast;
  plan.tuned_at_ms =
      std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
  TuneReport report{.plan = plan,
                    .trials = result.trials,
                    .interrupted = result.interrupted || race_.interrupted};
  add_provider_rows(race_, report);
  describe_work(job(), scale_.block, report);
  add_notes(job(), random_, variance_, report);
  if (result.skipped > 0 && !result.interrupted) {
    report.notes.push_back(fmt::format("The budget left {} untried; raise `--budget` to race more.",
                                       counted(result.skipped, "candidate")));
  }
  return report;
}

}  // namespace ortune
