// The order of tune()'s stages, and the split of the budget between them.

#include <fmt/format.h>

#include <algorithm>

#include "base/strings.h"
#include "engine/cache_key.h"
#include "engine/plan_store.h"
#include "plan/overrides.h"
#include "plan/recipe.h"
#include "tune/report.h"
#include "tune/search.h"
#include "tune/stages.h"

namespace ortune {
namespace {

constexpr double kBucketShare = 0.2;
constexpr double kFusionReportShare = 0.03;

/// The plan that the options would have used so far, if the settings that they fix allow it.
std::optional<Plan> find_earlier(const Tuning& tuning, const Setup& setup,
                                 Accuracy loosest = Accuracy::exact) {
  const TuneOptions& options = tuning.options;
  const SessionOptions session{.ranges = options.ranges,
                               .plan_file = options.plan_file,
                               .use_saved_plan = options.use_saved_plan,
                               .goal = options.goal,
                               .accuracy = loosest};
  auto plan = find_plan(tuning.context.without_log(), tuning.task().model(),
                        tuning.task().use().key, setup, session)
                  .plan;
  if (plan && overridden(plan->settings, options.overrides) != plan->settings) plan.reset();
  return plan;
}

/// The plan in use so far, if the race did not get to its provider.
std::optional<Plan> unraced_plan(const Tuning& tuning, const ProviderRace& race) {
  if (!is_auto(tuning.options.providers) || race.trials.empty()) return std::nullopt;
  auto plan =
      find_earlier(tuning, {.runtime = tuning.options.runtime.empty() ? "" : race.winner.runtime,
                            .machine = tuning.environment.machine});
  bool entered = race.interrupted;
  for (std::size_t i = 0; plan && i < race.trials.size(); ++i) {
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

/// Throws for what rules tuning out, and notes what limits it.
void check_survey(Tuning& tuning) {
  const Survey& survey = tuning.survey;
  const Batching batching = survey.work.batching();
  if (const std::string failure = judge_finite(survey.reference).failure; !failure.empty()) {
    throw Error(ErrorCode::invalid_input, "the model as given does not pass the gate",
                failure + where_non_finite(tuning, survey.baseline, survey.checked,
                                           survey.reference, tuning.budget),
                "pass `--inputs` that it gives finite outputs for");
  }

  // A batch size in a plan applies to all later inputs, so it must be known to be harmless.
  const std::optional<int> batch = tuning.options.overrides.batch;
  if (!survey.variance.empty() && batch.value_or(1) != 1) {
    throw Error(ErrorCode::invalid_argument, "batching changes this model's answers",
                survey.variance, "leave out `--batch`");
  }
  if ((batching == Batching::rows || batching == Batching::items) && survey.rows == 0 &&
      batch.value_or(0) > (tuning.options.goal == Goal::latency ? 1 : 0)) {
    throw Error(ErrorCode::invalid_argument, "cannot tune this model with a batch size",
                "its rows have not proved independent of each other",
                "leave out `--batch`; or pass inputs of several rows, and "
                "`--assume-independent-rows` if you know that they are");
  }

  if (survey.baseline.settings != tuning.environment.reference.settings) {
    tuning.notes.push_back(
        fmt::format("ONNX Runtime's optimiser breaks this graph, so every candidate and the "
                    "baseline have `--optimization {}`.",
                    to_string(survey.baseline.settings.optimization)));
  }
  if (batching == Batching::rows && survey.rows == 0 && rows_of_calls(survey.work)[0] > 1) {
    tuning.notes.emplace_back(
        "Calls run whole, since the graph does not prove its rows independent. `--verbose` says "
        "why, and `--assume-independent-rows` declares that they are.");
  }
}

/// It only informs the user, so it gets little time and may fail.
std::vector<FusionReport> report_fusion(const Tuning& tuning, Candidate winner) try {
  if (tuning.survey.random ||
      exact_rewrites(tuning.inputs.parts, *winner.provider().spec).empty()) {
    return {};
  }
  winner.rewrites = of_main_graph(winner.rewrites);
  return tuning.runner.report_fusion(graph_run(tuning, winner, {}),
                                     kFusionReportShare * tuning.budget.seconds());
} catch (const Error&) {
  return {};
}

/// Large calls were split for timing. The limits hold only if the plan splits calls to that size.
void keep_measured_batch(const Tuning& tuning, Plan& plan) {
  const TuneOptions& options = tuning.options;
  if ((options.max_p95 || options.max_memory) && !options.overrides.batch &&
      tuning.survey.work.batching() == Batching::rows && plan.settings.batch == 0) {
    plan.settings.batch = static_cast<int>(tuning.survey.rows);
  }
}

ExactChoice choose_provider_and_rewrites(Tuning& tuning, Plan plan, const Budget& budget) {
  ProviderRace race = race_providers(tuning, budget);
  Candidate& winner = race.winner;
  plan.runtime = winner.runtime;
  plan.providers = winner.providers;
  plan.device = device_identity(tuning.context, parse_providers(winner.providers));
  if (!winner.is_on_cpu()) plan.ranges = tuning.options.ranges;
  plan.only_by_name = !is_auto(tuning.options.providers) && !winner.is_on_cpu() &&
                      race.trials[0].verdict != Verdict::slower;

  if (Scale& scale = tuning.survey.scale; race.winning_row != 0 && race.item_seconds > 0) {
    // The baseline still runs on the CPU, so the slowest item can only get slower.
    scale.slowest_seconds *= std::max(1.0, race.item_seconds / scale.item_seconds);
    scale.item_seconds = race.item_seconds;
  }
  winner.settings = space_for(tuning, winner).defaults;
  plan.recipe = recipe_with_samples(tuning, winner, tuning.budget);
  return {std::move(race), std::move(plan)};
}

/// `identity` says what the plan is for.
TuneReport run_stages(Tuning& tuning, const Plan& identity) {
  const TuneOptions& options = tuning.options;
  tuning.survey = run_survey(tuning, tuning.budget);
  check_survey(tuning);
  const LossyGoal goal = settle_lossy_goal(tuning);
  const auto may_lower_precision = [&](const Candidate& candidate) {
    return !goal.standards.empty() && !offers_for(tuning.inputs.parts, candidate).empty();
  };

  // The race of providers leaves more of the budget if precisions are to follow.
  const double share = tuning.environment.rivals.empty() ? 0.3 : 0.6;
  ExactChoice choice = choose_provider_and_rewrites(
      tuning, identity,
      tuning.budget.share(may_lower_precision(tuning.survey.baseline) ? share : 1));
  const Candidate& winner = choice.race.winner;
  const std::vector<FusionReport> fusion = report_fusion(tuning, winner);

  const bool buckets = may_use_buckets(tuning, winner);
  const auto earlier = find_earlier(tuning, {winner.runtime, winner.providers, identity.machine});
  if (earlier) {
    Settings& settings = choice.earlier.emplace(earlier->settings);
    if (buckets) settings.buckets = settings.length_buckets = {};  // They are derived afresh.
  }
  const Budget budget = tuning.budget.share(buckets ? 1 - kBucketShare : 1);
  TuneReport report = may_lower_precision(winner) && !choice.race.interrupted
                          ? search_lossy(tuning, choice, goal, budget)
                          : search_exact(tuning, choice, budget);
  keep_measured_batch(tuning, report.plan);
  for (Plan& plan : report.stricter) keep_measured_batch(tuning, plan);
  if (buckets && !report.interrupted) race_buckets(tuning, winner, report);
  report.fusion = fusion;

  std::optional<Plan> kept = unraced_plan(tuning, choice.race);
  const auto has_raced_earlier = [&](const Trial& trial) {
    return trial.settings == earlier->settings && trial.verdict != Verdict::unfinished;
  };
  if (!kept && earlier && !options.max_p95 && !options.max_memory && !buckets &&
      std::ranges::none_of(report.trials, has_raced_earlier)) {
    kept = earlier;
  }
  if (kept) {
    (report.stricter.empty() ? report.plan : report.stricter[0]) = *kept;
    report.notes.push_back(fmt::format("There was no time to race the earlier {}plan, so it stays.",
                                       report.stricter.empty() ? "" : "exact "));
  }
  return report;
}

}  // namespace

Recipe recipe_with_samples(Tuning& tuning, const Candidate& candidate, const Budget& deadline) {
  Recipe recipe{candidate.rewrites};
  if (recipe.rewrites.empty()) return recipe;
  try {
    GraphRun run = graph_run(tuning, candidate, {});
    run.feeds = {tuning.task().use().sample()};
    recipe.samples = tuning.runner.make_samples(run, deadline.timeout());
  } catch (const Error& error) {
    tuning.notes.push_back(
        fmt::format("No other machine will use the rewrites ({}), since they could "
                    "not be given samples to check them on: {}.",
                    describe(recipe), error.cause()));
  }
  return recipe;
}

TuneReport search_exact(Tuning& tuning, const ExactChoice& choice, const Budget& budget,
                        bool check_limits) {
  const Candidate& winner = choice.race.winner;
  const SearchResult result =
      search(tuning, {winner, space_for(tuning, winner), choice.earlier, check_limits}, budget);
  TuneReport report{.plan = choice.plan,
                    .trials = result.trials,
                    .interrupted = result.interrupted || choice.race.interrupted};
  const Trial& chosen = result.trials[result.chosen];
  Plan& plan = report.plan;
  plan.settings = chosen.settings;
  plan.speedup = chosen.speedup.value_or(Ratio{});
  plan.relative_error = chosen.relative_error.value_or(0);
  plan.reference_optimization = tuning.survey.baseline.settings.optimization;
  if (plan.relative_error > Gate().max_relative_error) plan.accuracy = Accuracy::fast;
  plan.tuned_at_ms =
      std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);

  add_provider_rows(choice.race, report);
  describe_search(tuning, report);
  if (result.skipped > 0 && !result.interrupted) {
    report.notes.push_back(fmt::format("The budget left {} untried; raise `--budget` to race more.",
                                       counted(result.skipped, "candidate")));
  }
  return report;
}

TuneReport run_tuning(Tuning tuning) {
  const TuneOptions& options = tuning.options;
  const Environment& environment = tuning.environment;
  const double start = tuning.runner.now();
  if (options.max_p95 && tuning.inputs.timed.batching() == Batching::steps) {
    throw Error(ErrorCode::invalid_argument, "`--max-p95` does not apply to this model",
                fmt::format("a {} takes as many calls as it has tokens", tuning.task().spec().noun),
                "tune with `--goal latency`, and check with `ortune bench --max-p95`");
  }
  const TaskKey key = tuning.task().use().key;
  const Plan identity{.model_digest = tuning.task().model().digest(),
                      .task = key.name,
                      .task_options = key.options,
                      .goal = options.goal,
                      .gate = options.gate,
                      .runtime = environment.reference.runtime,
                      .providers = environment.reference.providers,
                      .machine = environment.machine};
  // A store that cannot take the plan, or a plan file that does not fit, should be known before
  // the budget is spent.
  if (options.save) reserve_plan_file(tuning.context, identity);
  const auto replaced = find_earlier(tuning, {.machine = identity.machine}, Accuracy::fast);

  TuneReport report;
  try {
    report = run_stages(tuning, identity);
  } catch (const Error& error) {
    rethrow_for_user(error, tuning);
  }
  tuning.budget.report_progress(true);
  complete_report(tuning, options.save ? replaced : std::nullopt, report);
  if (options.save) {
    for (const Plan& plan : report.stricter) plan.save(reserve_plan_file(tuning.context, plan));
    report.saved_to = reserve_plan_file(tuning.context, report.plan);
    report.plan.save(report.saved_to);
  }
  report.seconds = tuning.runner.now() - start;
  return report;
}

}  // namespace ortune
