#include "tune/tuning.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/configure.h"
#include "pipeline/rows.h"
#include "plan/overrides.h"

namespace ortune {
namespace {

Started load_and_answer(const Tuning& tuning, const Candidate& candidate, Start start,
                        const Budget& deadline) {
  Workload& work = start.work;
  // Calls that the session does not cut can fill several streams only from several threads.
  if (work.batching() == Batching::rows && (candidate.settings.batch == 0 || work.rows.empty())) {
    work.callers = candidate.settings.streams;
  }
  Started started{tuning.runner.load(work, load_options(tuning, candidate), deadline.timeout())};
  Instance& instance = *started.instance;
  if (work.callers > 1) {  // The first call of each stream sets up its memory.
    instance.time({.items = static_cast<std::size_t>(work.callers),
                   .most_rows = work.rows.empty() ? 0 : tuning.survey.baseline_batch},
                  deadline.timeout());
  }
  if (start.also_alone &&
      (work.batching() == Batching::tokens || work.batching() == Batching::items)) {
    const auto alone =
        first_few(start.checked, work.batching() == Batching::tokens ? kPaddedTexts : 1);
    started.answers.alone = instance.answer(alone, Calls::one_by_one, deadline.timeout()).answers;
  }
  const Budget clock = deadline.next(0);
  started.answers.batched =
      instance.answer(start.checked, Calls::as_timed, deadline.timeout()).answers;
  started.seconds = clock.spent();
  return started;
}

/// Calls of tensors run whole by default, since their rows may depend on each other. These do not.
void cut_in_batches(const Survey& survey, const Candidate& candidate, Settings& settings) {
  // A longer batch has nothing left to gain on its fixed costs, and outgrows a core's cache.
  constexpr double kBatchSeconds = 0.2;
  constexpr double kRowsOnDevice = 64;
  const auto rows = static_cast<double>(survey.rows);
  double wanted = kRowsOnDevice;
  if (candidate.is_on_cpu()) {
    settings.streams = static_cast<int>(std::min<double>(settings.threads, rows));
    wanted = kBatchSeconds / (survey.pace * settings.threads);
  }
  const double share = std::ceil(rows / settings.streams);
  settings.batch = static_cast<int>(
      wanted >= share ? share : std::exp2(std::floor(std::log2(std::max(1.0, wanted)))));
}

}  // namespace

LoadOptions load_options(const Tuning& tuning, const Candidate& candidate) {
  // On the CPU, each level of optimisation would leave a copy of the model in the cache.
  const bool worth_caching =
      !candidate.is_on_cpu() || (candidate.keep_graph && !candidate.rewrites.empty());
  const SessionOptions session{.runtime = candidate.library,
                               .providers = candidate.providers,
                               .cache = tuning.options.cache.value_or(true) && worth_caching,
                               .ranges = tuning.options.ranges,
                               .overrides = pin(candidate.settings),
                               .use_saved_plan = false,
                               .recipe = Recipe{candidate.rewrites}};
  LoadOptions options{.session = session, .callers = Callers::many, .trust_batching = true};
  for (const auto& [role, providers] : candidate.module_providers) {
    options.modules[role] = {.providers = providers, .cache = session.cache};
  }
  return options;
}

GraphRun graph_run(const Tuning& tuning, const Candidate& candidate, std::span<const Item> items) {
  const Task& task = tuning.task();
  GraphRun run{task.model(), candidate, tuning.options.ranges, tuning.options.cache.value_or(true)};
  run.promises = task.use().promises;
  for (const Item& item : items) run.feeds.push_back(task.feed(task.model(), {&item, 1}));
  return run;
}

Space space_for(const Tuning& tuning, const Candidate& candidate) {
  const TuneOptions& options = tuning.options;
  const Survey& survey = tuning.survey;
  const int threads = options.overrides.threads.value_or(tuning.environment.machine.cores);
  Space space{
      .defaults = defaults_on(parse_providers(candidate.providers), tuning.task().use().defaults,
                              threads, options.goal, tuning.environment.gpus),
      .fixed = options.overrides,
      .goal = options.goal,
      .rows = survey.rows,
      .tiny = survey.pace * survey.mean_size < 0.002,
      .invariant = survey.variance.empty(),
      // Each level of optimisation would leave another copy of a rewritten graph in the cache.
      .keep_graph =
          survey.random || candidate.provider().spec->compiles || !candidate.rewrites.empty(),
      .limited = options.max_p95 || options.max_memory,
      .on_device = candidate.uses_accelerator()};
  if (const Optimization level = survey.baseline.settings.optimization;
      level != Optimization::all) {
    space.fixed.optimization = level;
  }
  // Lending may load the model a second time, long after its memory has been measured.
  if (options.max_memory && !space.fixed.lend_threads) space.fixed.lend_threads = false;
  if (survey.work.batching() == Batching::tokens) {
    space.batching = Batching::tokens;
  } else if (survey.work.batching() != Batching::steps && options.goal == Goal::latency) {
    space.fixed.batch.reset();  // Here `batch` set the rows of a call, and must not split it.
  } else if (survey.rows > 1) {
    space.batching = Batching::rows;
    if (survey.work.batching() == Batching::rows) cut_in_batches(survey, candidate, space.defaults);
    // Items can be stacked in any number, where rows are limited by the user's calls.
    constexpr std::size_t kMostStackedOnDevice = 1024;
    if (survey.work.batching() == Batching::items && space.on_device) {
      space.rows = kMostStackedOnDevice;
    }
  }
  return space;
}

std::vector<std::size_t> rows_of_calls(const Workload& work) {
  std::vector<std::size_t> rows(work.items.size());
  std::ranges::transform(work.items, rows.begin(), [&](const Item& call) {
    return batch_rows(work.graph(), std::get<Tensors>(call));
  });
  return rows;
}

Started start_trial(Tuning& tuning, const Candidate& candidate, Start start, Budget deadline) {
  if (candidate.is_on_cpu()) return load_and_answer(tuning, candidate, std::move(start), deadline);

  const double allowed = tuning.options.compile_budget.count();
  const double left = allowed - tuning.compile_seconds;
  deadline =
      deadline.next(std::max(left, start.new_provider ? 0 : 2 + (2 * tuning.longest_compile)));
  const auto charge = [&] {
    const double paid = std::min(left, deadline.spent());
    tuning.compile_seconds += paid;
    deadline.refund(paid);
  };
  try {
    Started started = load_and_answer(tuning, candidate, std::move(start), deadline);
    tuning.longest_compile = std::max(tuning.longest_compile, deadline.spent());
    charge();
    return started;
  } catch (const Error& error) {
    charge();
    if (error.code() != ErrorCode::timeout) throw;
    throw Error(error.code(), "a provider was not ready in time",
                fmt::format("the compile budget of {:g} s ran out", allowed),
                "raise `--compile-budget`");
  }
}

Judgement judge_exact(const Tuning& tuning, const Answers& answers) {
  if (tuning.survey.random) return judge_finite(answers.batched);
  Results reference = tuning.survey.reference;
  reference.resize(answers.batched.size());
  return judge(tuning.options.gate, reference, answers);
}

std::string over_limits(const Tuning& tuning, Instance& instance, const Budget& deadline) {
  const TuneOptions& options = tuning.options;
  if (!options.max_p95 && !options.max_memory) return {};
  const auto [p95, bytes] =
      instance.stress(std::clamp(tuning.budget.seconds() / 60, 0.1, 1.0), deadline.timeout());
  if (options.max_p95 && p95 > options.max_p95->count()) {
    return fmt::format("p95 is {:.3g} ms", p95 * 1000);
  }
  return bytes > options.max_memory.value_or(bytes)
             ? fmt::format("it takes {} MB", bytes / 1'000'000)
             : "";
}

std::string where_non_finite(const Tuning& tuning, const Candidate& candidate,
                             std::span<const Item> items, const Results& answers,
                             const Budget& deadline) try {
  for (std::size_t i = 0; i < answers.size(); ++i) {
    if (judge_finite({answers[i]}).failure.empty()) continue;
    const std::string node = tuning.runner.find_non_finite(
        graph_run(tuning, candidate, items.subspan(i, 1)), deadline.timeout());
    return node.empty() ? "" : ", first made by the node " + node;
  }
  return {};
} catch (const Error& error) {
  if (error.code() == ErrorCode::cancelled) throw;
  return {};
}

Recipe recipe_with_samples(Tuning& tuning, const Candidate& candidate) {
  Recipe recipe{candidate.rewrites};
  if (recipe.rewrites.empty()) return recipe;
  const auto known = std::ranges::find(tuning.recipes, recipe.rewrites, &Recipe::rewrites);
  if (known != tuning.recipes.end()) return *known;
  try {
    GraphRun run = graph_run(tuning, candidate, {});
    run.feeds = {tuning.task().use().sample()};
    recipe.samples = tuning.runner.make_samples(run, tuning.budget.timeout());
  } catch (const Error& error) {
    tuning.notes.push_back(
        fmt::format("No other machine will use the rewrites ({}), since they could "
                    "not be given samples to check them on: {}.",
                    describe(recipe), error.cause()));
  }
  return tuning.recipes.emplace_back(std::move(recipe));
}

Trial trial_of(std::string name, const Candidate& candidate) {
  const std::string rewrites = describe(Recipe{candidate.rewrites});
  return {.name = std::move(name),
          .settings = candidate.settings,
          .runtime = candidate.runtime,
          .providers = candidate.providers,
          .rewrites = rewrites,
          .module_providers = candidate.module_providers};
}

void record_failure(Trial& trial, const Error& error) {
  trial.detail = error.cause();
  switch (error.code()) {
    case ErrorCode::crashed: trial.verdict = Verdict::crashed; break;
    case ErrorCode::over_limit: trial.verdict = Verdict::over_limit; break;
    case ErrorCode::timeout:
    case ErrorCode::cancelled: trial.verdict = Verdict::unfinished; break;
    default: trial.verdict = Verdict::failed;
  }
}

}  // namespace ortune
