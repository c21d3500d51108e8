// The last stage of tuning tries sessions of fixed shapes, called buckets.

#include <algorithm>
#include <set>

#include "measure/statistics.h"
#include "pipeline/bucket_sizes.h"
#include "pipeline/rows.h"
#include "pipeline/token_batches.h"
#include "plan/ranges.h"
#include "tune/report.h"
#include "tune/stages.h"

namespace ortune {
namespace {

/// A bucket must save more padding in this many seconds of work than it takes to compile.
constexpr double kHorizonSeconds = 600;
constexpr std::uint64_t kMostBuckets = 8;

/// The batch sizes that the caller's ranges allow.
DimensionRange allowed_rows(const Tuning& tuning) {
  const GraphInfo& graph = tuning.task().model().info();
  const Ranges ranges = Ranges::resolve(graph, tuning.options.ranges);
  for (const ValueInfo& input : graph.inputs) {
    if (has_batch_axis(input) && ranges.max.contains(input.name)) {
      return {ranges.min.at(input.name)[0], ranges.opt.at(input.name)[0],
              ranges.max.at(input.name)[0]};
    }
  }
  return {1, 0, INT32_MAX};
}

Settings with_row_buckets(const Tuning& tuning, Settings settings, const BucketCosts& costs) {
  const DimensionRange allowed = allowed_rows(tuning);
  std::vector<int> sizes;
  for (const std::size_t all : rows_of_calls(tuning.inputs.timed)) {
    // If the session splits calls, the buckets must fit the pieces.
    const auto rows = static_cast<int>(all);
    const int share = (rows + settings.streams - 1) / settings.streams;
    const int size = settings.batch > 0 ? std::min(share, settings.batch) : rows;
    sizes.push_back(static_cast<int>(std::clamp<std::int64_t>(size, allowed.min, allowed.max)));
  }
  settings.buckets = choose_buckets(sizes, costs);
  return settings;
}

/// Each pair of a row bucket and a length bucket is a session.
Settings with_length_buckets(const Tuning& tuning, Settings settings, BucketCosts costs) {
  std::vector<std::size_t> lengths;
  for (const Tensors& feed : graph_run(tuning, {}, tuning.inputs.timed.items).feeds) {
    lengths.push_back(feed[0].tensor.shape()[1]);
  }
  Settings batching = settings;
  if (tuning.options.goal == Goal::latency) batching.batch = 1;
  const std::int64_t most_rows = allowed_rows(tuning).max;
  std::vector<int> rows;
  std::vector<int> widths;
  for (const Batch& batch : plan_batches(lengths, batching)) {
    rows.push_back(static_cast<int>(std::min<std::int64_t>(std::ssize(batch), most_rows)));
    widths.insert(widths.end(), batch.size(), static_cast<int>(lengths[batch[0]]));
  }
  settings.buckets = choose_buckets(rows, {costs.compile_share, costs.most / 4});
  costs.most /= settings.buckets.size();
  costs.compile_share *= static_cast<double>(settings.buckets.size());
  settings.length_buckets = choose_buckets(widths, costs);
  return settings;
}

/// Returns the speed with buckets over that without. Sets the row's settings, and its verdict if
/// they fail the gate or a limit.
std::optional<Comparison> duel_buckets(Tuning& tuning, Candidate candidate, Trial& row) {
  const Budget budget = tuning.budget.next(tuning.budget.left());
  const bool by_length = tuning.survey.work.batching() == Batching::tokens;
  Start start{tuning.survey.work, tuning.survey.checked};
  if (!by_length) {  // The calls as they were given, since their sizes are what matters.
    const std::vector<Item>& calls = start.work.items = tuning.inputs.timed.items;
    if (!start.work.rows.empty()) start.work.rows = rows_of_calls(start.work);
    start.checked = first_few(calls, start.checked.size());
  }

  const double before = tuning.runner.now();
  Started dynamic = start_trial(tuning, candidate, start, budget);
  const std::uint64_t room = tuning.environment.memory / ((4 * start.work.graph().bytes) + 1);
  const BucketCosts costs{(tuning.runner.now() - before) / kHorizonSeconds,
                          std::clamp<std::uint64_t>(room, 1, kMostBuckets)};
  row.settings = candidate.settings = by_length ? with_length_buckets(tuning, row.settings, costs)
                                                : with_row_buckets(tuning, row.settings, costs);
  row.name = describe(row.settings);

  Started fixed = start_trial(tuning, candidate, start, budget);
  row.detail = judge(tuning.options.gate, dynamic.answers.batched, {fixed.answers.batched}).failure;
  const bool accurate = row.detail.empty();
  if (accurate) row.detail = over_limits(tuning, *fixed.instance, budget);
  if (!row.detail.empty()) {
    row.verdict = accurate ? Verdict::over_limit : Verdict::inaccurate;
    return std::nullopt;
  }
  // A round has to hold calls of all sizes.
  const std::size_t least = std::min<std::size_t>(start.work.items.size(), 64);
  Entrant leader{std::move(dynamic.instance)};
  Entrant challenger{std::move(fixed.instance)};
  const DuelRules rules{least, tuning.budget.seconds(), budget.share(0.5), budget};
  return Race().duel(leader, challenger, rules);
}

}  // namespace

bool may_use_buckets(const Tuning& tuning, const Candidate& winner) {
  const Overrides& fixed = tuning.options.overrides;
  const Survey& survey = tuning.survey;
  if (fixed.buckets || fixed.length_buckets || survey.random) return false;
  // The CPU provider gains little from fixed shapes, unless the calls have several sizes.
  if (survey.work.batching() == Batching::tokens) {
    return !winner.is_on_cpu() && survey.variance.empty();
  }
  if (survey.work.batching() != Batching::rows || survey.rows == 0 || tuning.inputs.generated) {
    return false;
  }
  const std::vector<std::size_t> sizes = rows_of_calls(tuning.inputs.timed);
  return !winner.is_on_cpu() || std::set(sizes.begin(), sizes.end()).size() > 1;
}

void race_buckets(Tuning& tuning, const Candidate& winner, TuneReport& report) {
  Plan& plan = report.plan;
  Trial& chosen = chosen_row(report);
  Trial row = chosen;
  row.name = "buckets";
  row.settings = plan.settings;
  row.verdict = Verdict::unfinished;
  row.speedup.reset();
  row.items_per_second.reset();
  try {
    const Candidate planned{winner.runtime,       winner.library, plan.providers,
                            plan.recipe.rewrites, plan.settings,  true};
    const auto result = duel_buckets(tuning, planned, row);
    if (result) {
      row.rounds = static_cast<int>(result->rounds);
      row.speedup = chain(result->speedup, plan.speedup);
      row.items_per_second = chosen.items_per_second.value_or(0) * result->speedup.value;
      row.verdict = result->speedup.high < 1 ? Verdict::slower : Verdict::no_gain;
    }
    if (is_gain(result)) {
      chosen.verdict = Verdict::slower;
      row.verdict = Verdict::chosen;
      plan.settings = row.settings;
      plan.speedup = row.speedup.value_or(Ratio{});
    }
  } catch (const Error& error) {
    report.interrupted = error.code() == ErrorCode::cancelled;
    record_failure(row, error);
  }
  report.trials.push_back(std::move(row));
}

}  // namespace ortune
