#include "ortune/tune.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/strings.h"
#include "hardware/machine.h"
#include "session/known_issues.h"
#include "session/overrides.h"
#include "tune/child_trials.h"
#include "tune/prepare.h"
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
                        {.plan_file = options.plan_file,
                         .use_saved_plan = options.use_saved_plan,
                         .goal = options.goal});
  if (plan && overridden(plan->settings, options.overrides) != plan->settings) plan.reset();
  return plan;
}

TuneReport run_search(const Context& context, const Prepared& prepared, const TuneOptions& options,
                      Plan plan, const std::optional<Plan>& earlier, Stopwatch watch) {
  const double budget = options.budget.count();
  const Settings plain = plain_settings(options.overrides, plan.machine.cores);
  ChildTrials trials(context, prepared.job, options.gate, watch, budget, "tuning");
  const double before = trials.elapsed();
  const auto latency_rows =
      static_cast<std::size_t>(std::max(1, options.overrides.batch.value_or(1)));
  const Survey& survey = trials.survey(plain, latency_rows, budget);
  if (const Judgement finite = judge_finite(survey.reference); !finite.failure.empty()) {
    throw Error(ErrorCode::invalid_input, "the model as given does not pass the gate",
                finite.failure, "pass `--inputs` that it gives finite outputs for");
  }
  const Job& job = trials.job();
  Scale scale = scale_for(job, survey, budget, plan.machine.cores);
  scale.start_seconds = trials.elapsed() - before;
  trials.set_baseline_batch(scale.block);
  const std::string variance = trials.judge_batching().failure;
  check_fixed_batch(job, variance, options.overrides.batch);
  Space space = space_for(prepared, job, scale, options, plan.machine.cores);
  space.invariant = variance.empty();
  space.keep_graph = survey.random;

  SearchResult result =
      search(trials, {.space = space,
                      .baseline = plain,
                      .earlier = earlier ? std::optional(earlier->settings) : std::nullopt,
                      .scale = scale,
                      .budget = budget,
                      .heat = heat_size(job.model)});
  trials.report_progress(true);

  const Trial& chosen = result.trials[result.chosen];
  plan.settings = chosen.settings;
  plan.speedup = chosen.speedup.value_or(Ratio{});
  plan.relative_error = chosen.relative_error.value_or(0);
  if (plan.relative_error > Gate().max_relative_error) plan.accuracy = Accuracy::fast;
  plan.tuned_at_ms =
      std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
  TuneReport report{.plan = std::move(plan),
                    .trials = std::move(result.trials),
                    .notes = prepared.notes,
                    .interrupted = result.interrupted};
  describe_work(job, scale.block, report);
  add_notes(job, survey.random, variance, report);
  if (result.skipped > 0 && !result.interrupted) {
    report.notes.push_back(fmt::format("The budget left {} untried; raise `--budget` to race more.",
                                       counted(result.skipped, "candidate")));
  }
  return report;
}

}  // namespace

TuneReport tune(const Context& context, const Model& model, const TuneOptions& options) {
  const std::vector<std::string> providers = texts_of(parse_providers(options.providers));
  overridden({}, options.overrides);  // Throws for values out of range.
  Prepared prepared = prepare(context, model, options);
  const Runtime runtime = open_runtime(context, options.runtime, providers);
  const Stopwatch watch;
  prepared.job.target = {runtime.path().string(), providers};

  const Setup setup{.runtime = runtime.id(), .providers = providers, .machine = probe_machine()};
  warn_of_known_issues(context, model, parse_providers(providers), runtime.version(),
                       setup.machine);
  const Plan identity{.model_digest = model.digest(),
                      .task = prepared.task.name,
                      .task_options = prepared.task.options,
                      .goal = options.goal,
                      .gate = options.gate,
                      .runtime = setup.runtime,
                      .providers = setup.providers,
                      .machine = setup.machine};
  // A store that cannot take the plan should be known before the budget is spent.
  if (options.save) reserve_plan_file(context, identity);
  const auto earlier = find_earlier(context, model, prepared.task, setup, options);

  TuneReport report;
  try {
    report = run_search(context, prepared, options, identity, earlier, watch);
  } catch (const Error& error) {
    rethrow_for_user(error, options, watch.seconds());
  }
  if (earlier && !has_judged(report.trials, earlier->settings)) {
    report.plan = *earlier;
    report.notes.emplace_back("There was no time to race the earlier plan, so it stays.");
  }
  if (options.save) {
    report.saved_to = reserve_plan_file(context, report.plan);
    report.plan.save(report.saved_to);
  }
  report.seconds = watch.seconds();
  return report;
}

}  // namespace ortune
