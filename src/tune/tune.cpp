#include "ortune/tune.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/strings.h"
#include "batch/rows.h"
#include "hardware/machine.h"
#include "providers/providers.h"
#include "session/overrides.h"
#include "tune/child_trials.h"
#include "tune/prepare.h"
#include "tune/search.h"

namespace ortune {
namespace {

/// ONNX Runtime with its options left alone, but for two. Left to count its own threads it would
/// pin them to cores that the candidates may not use, and some models load only at a lower level.
Settings plain_settings(const Overrides& fixed, int cores) {
  return {.threads = fixed.threads.value_or(is_confined() ? cores : 0),
          .optimization = fixed.optimization.value_or(Optimization::all)};
}

Scale scale_for(const Job& job, const Survey& survey, double budget, int cores) {
  std::vector<double> sorted = survey.seconds;
  std::ranges::sort(sorted);
  Scale scale{.units = job.units(),
              .unit_seconds = sorted[(sorted.size() - 1) / 2],
              .slowest_seconds = sorted.back()};
  scale.baseline_seconds = scale.unit_seconds;
  if (job.goal == Goal::latency) return scale;
  if (job.is_text()) {
    // The usual plain batch, unless the budget would not allow a few of them.
    scale.baseline_seconds = survey.seconds[0];
    scale.least_slice_seconds = 4 * cores * scale.slowest_seconds;
    const auto affordable = static_cast<std::size_t>(budget / 10 / scale.baseline_seconds);
    scale.block = std::bit_floor(std::clamp<std::size_t>(affordable, 1, kPlainBatch));
  } else if (!job.independent_rows && cores * scale.unit_seconds < budget / 20) {
    scale.block = static_cast<std::size_t>(cores);  // A call for each of the most streams.
  }
  return scale;
}

std::size_t heat_size(const Model& model) {
  constexpr std::uint64_t kOverhead = std::uint64_t{150} << 20U;
  constexpr std::uint64_t kAlwaysLoaded = 3;  // Baseline, defaults and leader.
  const std::uint64_t room = usable_memory() / ((3 * model.info().bytes) + kOverhead);
  return std::clamp<std::uint64_t>(room, kAlwaysLoaded + 1, kAlwaysLoaded + 8) - kAlwaysLoaded;
}

std::size_t rows_a_call(const Job& job) {
  return job.independent_rows ? batch_rows(job.model.info(), job.calls[0]) : 0;
}

Space space_for(const Prepared& prepared, const Job& job, const Scale& scale,
                const TuneOptions& options, int cores) {
  Space space{.defaults = prepared.defaults(options.overrides.threads.value_or(cores), job.goal),
              .fixed = options.overrides,
              .goal = job.goal,
              .rows = rows_a_call(job),
              .tiny = scale.unit_seconds < 0.002};
  if (job.is_text()) {
    space.batching = Batching::tokens;
  } else if (job.goal == Goal::latency) {
    space.fixed.batch.reset();  // It gave the size of a call, which is not to be cut further.
  } else if (space.rows > 1) {
    space.batching = Batching::rows;
  }
  return space;
}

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

void describe_work(const Job& job, std::size_t batch, TuneReport& report) {
  const std::size_t rows = rows_a_call(job);
  if (job.is_text()) {
    report.items = "texts";
    report.baseline = batch == 1
                          ? "default options, one text at a time"
                          : fmt::format("default options, batches of {} in file order", batch);
  } else {
    report.items = rows > 0 && job.goal == Goal::throughput ? "rows" : "calls";
    report.baseline = "default options, one call at a time";
    if (rows > 0)
      report.baseline += ", " + counted(static_cast<std::int64_t>(rows), "row") + " each";
  }
  if (const int threads = report.trials[0].settings.threads; threads > 0) {
    report.baseline += ", on " + counted(threads, "thread");
  }
}

void add_notes(const Job& job, bool random, const std::string& variance, TuneReport& report) {
  const Settings& settings = report.plan.settings;
  if (random) {
    report.notes.emplace_back(
        "The model gives other outputs on every run, so they were only checked for NaN and Inf, "
        "and "
        "its graph was left alone.");
    for (Trial& trial : report.trials) trial.relative_error.reset();
  }
  if (!variance.empty()) {
    report.notes.push_back(fmt::format(
        "The plan runs one text at a time, since batching changes this model's vectors: {}.",
        variance));
  }
  if (report.plan.accuracy != Accuracy::exact) {
    report.notes.emplace_back(
        "The plan passed only the limits that you set, so it counts as `fast`.");
  }
  if (!job.is_text() && settings.batch == 0 && settings.streams > 1) {
    report.notes.push_back(
        fmt::format("This speed needs {} calls at a time (Callers::many); a single caller gets all "
                    "the threads.",
                    settings.streams));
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
  ChildTrials trials(context, prepared.job, options.gate, watch, budget);
  const double before = trials.elapsed();
  const auto latency_rows =
      static_cast<std::size_t>(std::max(1, options.overrides.batch.value_or(1)));
  const Survey& survey = trials.survey(plain, latency_rows);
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

[[noreturn]] void rethrow_for_user(const Error& error, const TuneOptions& options, double elapsed) {
  const bool generated = options.texts.empty() && options.calls.empty();
  if (error.code() == ErrorCode::cancelled) {
    throw Error(
        error.code(), "tuning was interrupted", "nothing had been measured yet",
        "let it run for a few seconds; from then on an interrupt keeps the best plan so far");
  }
  if (error.code() == ErrorCode::timeout && elapsed >= options.budget.count()) {
    throw Error(error.code(), "the budget is too short for this model",
                fmt::format("{:.3g} s did not allow loading, checking and timing it twice",
                            options.budget.count()),
                "raise `--budget`, or pass smaller inputs");
  }
  if (generated &&
      (error.code() == ErrorCode::runtime || error.code() == ErrorCode::invalid_input)) {
    throw Error(error.code(), "the model does not work on generated inputs", error.cause(),
                "pass real ones with `--inputs`, or other shapes with `--shapes`");
  }
  throw Error(error);
}

}  // namespace

std::string_view to_string(Verdict verdict) noexcept {
  switch (verdict) {
    case Verdict::baseline: return "baseline";
    case Verdict::chosen: return "chosen";
    case Verdict::no_gain: return "no_gain";
    case Verdict::slower: return "slower";
    case Verdict::inaccurate: return "inaccurate";
    case Verdict::failed: return "failed";
    case Verdict::crashed: return "crashed";
    case Verdict::hung: return "hung";
    case Verdict::unfinished: return "unfinished";
  }
  return {};
}

TuneReport tune(const Context& context, const Model& model, const TuneOptions& options) {
  const std::vector<std::string> providers = resolve_providers(options.providers);
  overridden({}, options.overrides);
  Prepared prepared = prepare(context, model, options);
  const Runtime runtime = Runtime::open(context, options.runtime);
  const Stopwatch watch;
  prepared.job.runtime = runtime.path().string();

  const Setup setup{.runtime = runtime.id(), .providers = providers, .machine = probe_machine()};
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
