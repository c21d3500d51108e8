#include "ortune/bench.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "base/clock.h"
#include "base/worker_client.h"
#include "hardware/machine.h"
#include "measure/summary.h"
#include "models/bundle_format.h"
#include "pipeline/buckets.h"
#include "plan/settings_json.h"
#include "providers/choice.h"
#include "workflows/bench/bench_host.h"

namespace ortune {
namespace {

constexpr std::size_t kRounds = 20;
constexpr std::size_t kLeastRounds = 4;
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

/// One entry, loaded for one size.
class Runner {
 public:
  Runner(const Context& context, const BenchEntry& entry, const BenchCase& work,
         const BenchOptions& options, const BenchRow* earlier)
      : row{.name = entry.name, .batch = work.batch, .inputs = work.inputs}, worker_(context) {
    SessionOptions session = entry.session;
    const bool has_buckets = earlier != nullptr && !earlier->settings.buckets.empty();
    if (const auto& given = session.overrides.buckets; given && !given->empty()) {
      // So that the times of loading are those of the bucket that this size runs in.
      std::vector<int> sorted = *given;
      std::ranges::sort(sorted);
      const std::size_t bucket = bucket_for(sorted, work.batch);
      if (bucket > 0 && work.job.task == kTensorsTask && !options.batches.empty()) {
        session.overrides.buckets = {static_cast<int>(bucket)};
      }
    }
    const auto load_apart = [&](const SessionOptions& how) -> double {
      Json request = start_request(work, how, options);
      request["load_only"] = true;
      return WorkerClient(context).call(kStartBench, std::move(request)).at("load");
    };
    if (earlier != nullptr && !has_buckets) {
      row.cold_load = earlier->cold_load;  // The same session serves every size.
    } else {
      load_apart(session);  // Fills the cache, and brings the files into memory.
      SessionOptions cold = session;
      cold.cache = false;
      row.cold_load = load_apart(cold);
    }
    const Json reply = worker_.call(kStartBench, start_request(work, session, options));
    row.cached_load = reply.at("load");
    row.first_run = reply.at("first");
    row.runtime = reply.at("runtime");
    row.providers = reply.at("providers");
    row.settings = reply.at("settings");
    row.rewrites = reply.at("rewrites");
  }

  /// Returns whether its timings settled.
  bool warm_up(Load load) {
    load.rate = 0;
    std::vector<Round> warm;
    while (warm.size() < kMostWarmUps && !has_settled(warm)) {
      warm.push_back(worker_.call(kRunBench, load).at("round"));
    }
    return has_settled(warm);
  }

  void play(const Load& load) {
    const Json reply = worker_.call(kRunBench, load);
    rounds.push_back(reply.at("round"));
    row.peak_bytes = reply.at("peak");
    for (std::size_t i = 0; const char* step : {"preprocessing", "inference", "postprocessing"}) {
      if (const double seconds = reply.at("steps").at(i++); seconds > 0) row.steps[step] += seconds;
    }
  }

  BenchRow row;
  std::vector<Round> rounds;

 private:
  WorkerClient worker_;
};

void race(std::deque<Runner>& runners, const BenchOptions& options,
          const std::function<void(double)>& report) {
  // A round needs a call for each caller, and an interval needs two rounds.
  const std::size_t rounds =
      options.iterations ? std::clamp(*options.iterations / options.concurrency,
                                      std::min<std::size_t>(2, *options.iterations), kRounds)
                         : kRounds;
  Load load{.seconds = options.duration.count() / kRounds,
            .concurrency = options.concurrency,
            .rate = options.rate.value_or(0)};
  std::vector<bool> settled;
  settled.reserve(runners.size());
  for (Runner& runner : runners) {
    settled.push_back(
        runner.warm_up({.seconds = std::min(load.seconds, 0.1), .concurrency = load.concurrency}));
  }

  double slowest = 0;
  for (std::size_t round = 0; round < rounds; ++round) {
    // Calls that are longer than a round make the rounds fewer.
    if (!options.iterations && round >= kLeastRounds && slowest > options.duration.count()) break;
    const std::size_t all = options.iterations.value_or(0);
    load.calls = (all * (round + 1) / rounds) - (all * round / rounds);
    for (std::size_t i = 0; i < runners.size(); ++i) {
      runners[round % 2 == 0 ? i : runners.size() - 1 - i].play(load);
    }
    load.first += runners[0].rounds.back().calls;
    slowest += std::ranges::max_element(
                   runners, {}, [](const Runner& each) { return each.rounds.back().seconds; })
                   ->rounds.back()
                   .seconds;
    report(static_cast<double>(round + 1) / static_cast<double>(rounds));
  }
  for (std::size_t i = 0; i < runners.size(); ++i) {
    BenchRow& row = runners[i].row;
    summarise(runners[i].rounds, row);
    // At a given rate, the speed says only how the arrivals fell.
    row.noisy = (row.noisy && !options.rate) || !settled[i];
    for (auto& [step, seconds] : row.steps) seconds /= static_cast<double>(row.calls);
    if (i > 0 && !options.rate) compare_rounds(runners[0].rounds, runners[i].rounds, row);
  }
}

void add_profile(const Context& context, const BenchEntry& entry, const BenchCase& work,
                 const BenchOptions& options, BenchRow& row) {
  const bool on_device = parse_providers(row.providers)[0].is_accelerator();
  if (!on_device && !options.profile) return;
  ExplainOptions one = one_call_of(work, options.work);
  one.session = entry.session;
  const Placement& placement = row.placement.emplace(explain(quieter(context), entry.model, one));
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

BenchReport bench(const Context& context, const std::vector<BenchEntry>& entries,
                  const BenchOptions& given) {
  check_bench(entries, given);
  BenchOptions options = given;
  options.work.images = replayable(given.work.images);
  options.work.clips = replayable(given.work.clips);
  BenchReport report{.machine = probe_machine()};
  std::vector<std::vector<BenchCase>> cases;
  for (const BenchEntry& entry : entries) {
    report.task = cases
                      .emplace_back(cases_for(context_for(context, entry.model), entry, options,
                                              report.notes))[0]
                      .job.task;
    if (report.task == cases[0][0].job.task) continue;
    throw Error(
        ErrorCode::invalid_argument, "these models cannot be compared",
        fmt::format("one is for `{}`, and another for `{}`", cases[0][0].job.task, report.task),
        "pass `--task tensors`, or time them apart");
  }

  Progress progress{.label = "timing", .total = 100 * cases[0].size()};
  for (std::size_t size = 0; size < cases[0].size(); ++size) {
    std::deque<Runner> runners;
    for (std::size_t i = 0; i < entries.size(); ++i) {
      runners.emplace_back(context, entries[i], cases[i][size], options,
                           size == 0 ? nullptr : &report.rows[i]);
    }
    race(runners, options, [&](double share) {
      progress.done = (100 * size) + static_cast<std::uint64_t>(100 * share);
      context.report(progress);
    });
    for (std::size_t i = 0; i < entries.size(); ++i, runners.pop_front()) {
      add_profile(context, entries[i], cases[i][size], options,
                  report.rows.emplace_back(std::move(runners.front().row)));
    }
  }
  progress.finished = true;
  context.report(progress);
  add_bench_notes(options, report);
  return report;
}

}  // namespace ortune
