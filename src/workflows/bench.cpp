#include "ortune/bench.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/strings.h"
#include "engine/signature.h"
#include "hardware/machine.h"
#include "measure/summary.h"
#include "models/bundle_format.h"
#include "pipeline/buckets.h"
#include "pipeline/generate.h"
#include "pipeline/rows.h"
#include "tune/tuning.h"
#include "workflows/by_name.h"
#include "workflows/explain.h"

namespace ortune {
namespace {

constexpr std::size_t kRounds = 20;
constexpr std::size_t kFewestRounds = 4;
constexpr std::size_t kMostWarmUps = 12;

void check_bench(const std::vector<BenchEntry>& entries, const BenchOptions& options) {
  const auto in_range = [](int size) { return size >= 1 && size <= 1 << 20; };
  if (!entries.empty() && std::ranges::all_of(options.batches, in_range) &&
      std::ranges::all_of(options.swept_sizes, in_range) && options.duration.count() > 0 &&
      options.iterations != 0 && options.concurrency >= 1 && options.concurrency <= 1024 &&
      options.rate.value_or(1) > 0) {
    return;
  }
  throw Error(ErrorCode::invalid_argument, "the benchmark's options are out of range",
              "it needs a model, 1 to 1024 callers, and sizes, times and rates over 0",
              "leave them at their defaults");
}

/// Reads some of `source`, and returns a source of which each copy gives those again.
MediaSource replayable(const MediaSource& source) {
  constexpr std::size_t kMostKept = 64;
  if (!source) return {};
  std::vector<Tensor> all;
  for (auto next = source(); next; next = all.size() < kMostKept ? source() : std::nullopt) {
    all.push_back(*next);
  }
  return [all, at = std::size_t{0}]() mutable {
    return at < all.size() ? std::optional(all[at++]) : std::nullopt;
  };
}

/// One entry at one size.
struct BenchCase : Entrant {
  Workload work;
  BenchRow row;
  bool settled = false;  ///< Its warm-up stopped getting faster.
};

/// The workload at each size of the swept dimension.
std::vector<Workload> swept(const TuningInputs& inputs, const BenchEntry& entry,
                            const BenchOptions& options) {
  if (options.swept_sizes.empty()) return {inputs.timed};
  if (inputs.timed.batching() != Batching::rows || !inputs.generated) {
    throw Error(ErrorCode::invalid_argument, "a dimension cannot be swept here",
                "that takes generated inputs of the graph itself",
                "leave out `--inputs`, and pass the `--task` for raw tensors");
  }
  const GraphInfo& graph = inputs.timed.graph();
  std::vector<Workload> workloads;
  for (const int size : options.swept_sizes) {
    ShapeRanges ranges = entry.session.ranges;
    ranges.dims[options.swept_dimension] = {size, size, size};
    workloads.emplace_back(inputs.timed).items = {
        generate_inputs(graph, Ranges::resolve(graph, ranges), 1)};
  }
  return workloads;
}

/// A `batch` of 0 leaves calls of the graph at their own size.
BenchCase case_of(Workload work, const BenchEntry& entry, std::size_t batch) {
  BenchCase made;
  made.row = {.name = entry.name, .batch = batch};
  if (work.batching() != Batching::rows) {
    work.call_size = batch;
    made.row.inputs = counted(static_cast<std::int64_t>(batch), work.task->spec().noun);
  } else {
    work.call_size = 1;
    if (batch > 0 && std::ranges::count(rows_of_calls(work), 0) > 0) {
      throw Error(ErrorCode::invalid_argument, "this model's batch size cannot be changed",
                  "its inputs share no dynamic first axis",
                  "leave out `--batch`, or any fixed `--shapes`");
    }
    for (Item& call : work.items) {
      if (batch > 0) call = with_rows(work.graph(), std::get<Tensors>(call), batch);
    }
    // The model as given still shows a batch axis that the ranges have fixed.
    const Tensors& first = std::get<Tensors>(work.items[0]);
    made.row.batch = std::max<std::size_t>(1, batch_rows(entry.model.info(), first));
    made.row.inputs = describe(first);
    work.rows = rows_of_calls(work);
    std::ranges::replace(work.rows, std::size_t{0}, made.row.batch);
  }
  made.work = std::move(work);
  return made;
}

/// `work` is a copy, so that its sources start again.
// NOLINTNEXTLINE(performance-unnecessary-value-param)
std::vector<BenchCase> cases_for(const Context& context, const BenchEntry& entry, Work work,
                                 const BenchOptions& options) {
  const TuningInputs inputs = prepare_inputs(
      context_for(context, entry.model), entry.model, work,
      {.goal = Goal::latency, .accuracy = Accuracy::exact, .ranges = entry.session.ranges});
  std::vector<int> batches = options.batches;
  if (const Batching batching = inputs.timed.batching(); batches.empty()) {
    batches = {batching == Batching::rows ? 0 : 1};
    if (batching == Batching::tokens || batching == Batching::items) batches.push_back(32);
  }
  std::vector<BenchCase> cases;
  for (Workload& each : swept(inputs, entry, options)) {
    each.callers = options.concurrency;
    for (const int batch : batches) cases.push_back(case_of(each, entry, batch));
  }
  return cases;
}

/// Times loading and the first call. `earlier` is the entry's row at its first size, if this is
/// not.
void load_case(Runner& runner, const BenchEntry& entry, const BenchOptions& options,
               const BenchRow* earlier, BenchCase& subject) {
  BenchRow& row = subject.row;
  LoadOptions how{.session = entry.session,
                  .callers = options.concurrency > 1 ? Callers::many : Callers::one};
  if (auto& buckets = how.session.overrides.buckets;
      buckets && subject.work.batching() == Batching::rows && !options.batches.empty()) {
    // The times of loading should be those of the bucket that this size runs in.
    std::ranges::sort(*buckets);
    if (const std::size_t bucket = bucket_for(*buckets, row.batch); bucket > 0) {
      buckets = std::vector{static_cast<int>(bucket)};
    }
  }
  if (earlier != nullptr && earlier->settings.buckets.empty()) {
    row.cold_load = earlier->cold_load;  // The same session serves every size.
  } else {
    const Workload bare{.task = subject.work.task};
    runner.load(bare, how, INFINITY);  // Fills the cache, and brings the files into memory.
    LoadOptions cold = how;
    cold.session.cache = false;
    row.cold_load = runner.load(bare, cold, INFINITY)->load_seconds;
  }

  subject.instance = runner.load(subject.work, how, INFINITY);
  Instance& instance = *subject.instance;
  row.cached_load = instance.load_seconds;
  row.first_run =
      instance.time({.items = subject.work.call_size, .detailed = true}, INFINITY).latencies.at(0);
  row.runtime = instance.configuration.runtime;
  row.providers = instance.configuration.providers;
  row.settings = instance.configuration.settings;
  row.rewrites = describe(instance.configuration.recipe);
}

std::vector<Round> rounds_of(const Entrant& entrant) {
  std::vector<Round> rounds;
  rounds.reserve(entrant.rounds.size());
  for (const auto& [number, round] : entrant.rounds) rounds.push_back(round);
  return rounds;
}

/// Fills in the rows. `report` is told the share that is done.
void race_cases(std::vector<BenchCase>& cases, const BenchOptions& options,
                const std::function<void(double)>& report) {
  const double round_seconds = options.duration.count() / kRounds;
  std::vector<Entrant*> entrants;
  for (BenchCase& each : cases) {
    std::vector<Round> warm;
    while (warm.size() < kMostWarmUps && !has_settled(warm)) {
      warm.push_back(each.instance->time({.seconds = std::min(round_seconds, 0.1)}, INFINITY));
    }
    each.settled = has_settled(warm);
    entrants.push_back(&each);
  }

  // A round needs a call for each caller, and an interval needs two rounds.
  const std::size_t calls = options.iterations.value_or(0);
  const std::size_t rounds =
      calls > 0 ? std::clamp(calls / options.concurrency, std::min<std::size_t>(2, calls), kRounds)
                : kRounds;
  Load load{
      .seconds = calls > 0 ? 0 : round_seconds, .rate = options.rate.value_or(0), .detailed = true};
  Race race;
  double slowest = 0;
  for (std::size_t round = 0; round < rounds; ++round) {
    // Calls that are longer than a round make the rounds fewer.
    if (calls == 0 && round >= kFewestRounds && slowest > options.duration.count()) break;
    load.items =
        ((calls * (round + 1) / rounds) - (calls * round / rounds)) * cases[0].work.call_size;
    race.play(entrants, load);
    const auto last_seconds = [](const Entrant* each) {
      return each->rounds.rbegin()->second.seconds;
    };
    slowest += last_seconds(std::ranges::max(entrants, {}, last_seconds));
    report(static_cast<double>(round + 1) / static_cast<double>(rounds));
  }

  for (BenchCase& each : cases) {
    each.instance.reset();
    summarise(rounds_of(each), each.row);
    // At a given rate, the speed says only how the arrivals fell.
    each.row.noisy = (each.row.noisy && !options.rate) || !each.settled;
    if (&each != cases.data() && !options.rate) {
      compare_rounds(rounds_of(cases[0]), rounds_of(each), each.row);
    }
  }
}

void add_profile(const Context& context, const BenchEntry& entry, const BenchOptions& options,
                 BenchCase& subject) {
  BenchRow& row = subject.row;
  const bool on_device = parse_providers(row.providers)[0].is_accelerator();
  if (!on_device && !options.profile) return;
  const Workload& work = subject.work;
  const Placement& placement = row.placement.emplace(
      explain_items(quieter(context_for(context, entry.model)), *work.task, entry.model,
                    first_few(work.items, work.call_size), entry.session));
  if (!on_device) return;
  double copies = placement.unattributed_seconds;
  for (const NodeGroup& group : placement.copies) copies += group.seconds;
  row.steps["copies"] = copies;
  row.steps["compute"] = std::max(0.0, placement.seconds - copies);
}

void add_bench_notes(const BenchOptions& options, BenchReport& report) {
  if (std::ranges::any_of(report.rows, &BenchRow::noisy)) {
    report.notes.emplace_back(
        "The machine is too noisy to conclude much from the rows marked `noisy`: stop other work, "
        "or raise `--duration`.");
  }
  for (const BenchRow& row : report.rows) {
    const double served = row.items_per_second.high / static_cast<double>(row.batch);
    // Arrivals may just have fallen thinly, but then no call waits.
    if (served >= options.rate.value_or(0) || row.latency(50) < 3 * row.latency(0)) continue;
    report.notes.push_back(
        fmt::format("At {}, `{}` cannot keep up with {:g} calls a second, so its latency grows "
                    "with the duration.",
                    row.inputs, row.name, options.rate.value_or(0)));
  }
}

}  // namespace

BenchReport bench(const Context& context, const std::vector<BenchEntry>& entries, const Work& given,
                  const BenchOptions& options) {
  check_bench(entries, options);
  Work work = given;
  work.inputs.images = replayable(given.inputs.images);
  work.inputs.clips = replayable(given.inputs.clips);
  BenchReport report{.machine = probe_machine()};
  if (work.inputs.kinds().empty()) {
    report.notes.emplace_back("The inputs were generated; `--inputs` times your own.");
  }

  std::vector<std::vector<BenchCase>> by_size;
  for (const BenchEntry& entry : entries) {
    std::vector<BenchCase> cases = cases_for(context, entry, work, options);
    const std::string_view task = cases[0].work.task->spec().name;
    if (!by_size.empty() && task != report.task) {
      throw Error(ErrorCode::invalid_argument, "these models cannot be compared",
                  fmt::format("one is for `{}`, and another for `{}`", report.task, task),
                  "pass a `--task` that both can do, or time them apart");
    }
    report.task = task;
    by_size.resize(cases.size());
    for (std::size_t i = 0; i < cases.size(); ++i) by_size[i].push_back(std::move(cases[i]));
  }

  const auto runner = child_runner(context);
  Progress progress{.label = "timing", .total = 100 * by_size.size()};
  for (std::size_t size = 0; size < by_size.size(); ++size) {
    std::vector<BenchCase>& cases = by_size[size];
    for (std::size_t i = 0; i < entries.size(); ++i) {
      load_case(*runner, entries[i], options, size == 0 ? nullptr : &report.rows[i], cases[i]);
    }
    race_cases(cases, options, [&](double share) {
      progress.done = (100 * size) + static_cast<std::uint64_t>(100 * share);
      context.report(progress);
    });
    for (std::size_t i = 0; i < entries.size(); ++i) {
      add_profile(context, entries[i], options, cases[i]);
      report.rows.push_back(std::move(cases[i].row));
    }
  }
  progress.finished = true;
  context.report(progress);
  add_bench_notes(options, report);
  return report;
}

BenchReport bench(const Context& context, const std::vector<BenchEntry>& entries,
                  const BenchOptions& options) {
  return bench(context, entries, work_of(options.work), options);
}

}  // namespace ortune
