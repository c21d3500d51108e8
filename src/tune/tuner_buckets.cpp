// The part of Tuner that tries fixed shapes.

#include <algorithm>
#include <set>

#include "hardware/machine.h"
#include "measure/statistics.h"
#include "pipeline/bucket_sizes.h"
#include "pipeline/rows.h"
#include "pipeline/token_batches.h"
#include "tune/duel.h"
#include "tune/tuner.h"

namespace ortune {
namespace {

/// Compiling is weighed against the padding of this much work.
constexpr double kHorizonSeconds = 600;
constexpr std::uint64_t kMostBuckets = 8;

std::vector<int> rows_of_calls(const Job& job) {
  std::vector<int> sizes;
  sizes.reserve(job.calls.size());
  for (const Tensors& call : job.calls) {
    sizes.push_back(static_cast<int>(batch_rows(job.model.info(), call)));
  }
  return sizes;
}

/// A size that the caller has allowed for is one that may come.
DimensionRange allowed_rows(const Job& job) {
  const Ranges ranges = Ranges::resolve(job.model.info(), job.ranges);
  for (const ValueInfo& input : job.model.info().inputs) {
    if (has_batch_axis(input) && ranges.max.contains(input.name)) {
      return {ranges.min.at(input.name)[0], ranges.opt.at(input.name)[0],
              ranges.max.at(input.name)[0]};
    }
  }
  return {1, 0, INT32_MAX};
}

Settings with_row_buckets(Settings settings, const Job& job, const BucketCosts& costs) {
  const DimensionRange allowed = allowed_rows(job);
  std::vector<int> sizes;
  for (const int rows : rows_of_calls(job)) {
    // A session that cuts calls never shows the engine their whole size.
    const int share = (rows + settings.streams - 1) / settings.streams;
    const int size = settings.batch > 0 ? std::min(share, settings.batch) : rows;
    sizes.push_back(static_cast<int>(std::clamp<std::int64_t>(size, allowed.min, allowed.max)));
  }
  settings.buckets = choose_buckets(sizes, costs);
  return settings;
}

/// Each pair of a row bucket and a length bucket is a session.
Settings with_text_buckets(const Context& context, Settings settings, const Job& job,
                           BucketCosts costs) {
  std::vector<std::size_t> lengths;
  for (const Tensors& feed : feeds_of(quieter(context), job)) {
    lengths.push_back(feed[0].tensor.shape()[1]);
  }
  Settings batching = settings;
  if (job.goal == Goal::latency) batching.batch = 1;
  std::vector<int> rows;
  std::vector<int> widths;
  for (const Batch& batch : plan_batches(lengths, batching)) {
    rows.push_back(
        static_cast<int>(std::min<std::int64_t>(std::ssize(batch), allowed_rows(job).max)));
    widths.insert(widths.end(), batch.size(), static_cast<int>(lengths[batch[0]]));
  }
  settings.buckets = choose_buckets(rows, {costs.compile_share, costs.most / 4});
  costs.most /= settings.buckets.size();
  costs.compile_share *= static_cast<double>(settings.buckets.size());
  settings.length_buckets = choose_buckets(widths, costs);
  return settings;
}

}  // namespace

bool Tuner::may_use_buckets() const {
  if (options_.overrides.buckets || options_.overrides.length_buckets || random_) return false;
  // The CPU provider gains little from fixed shapes, and calls of one size are better off fixed.
  const bool compiles = !is_cpu_only(race_.winner.providers);
  if (job().is_text()) return compiles && variance_.empty();
  const std::vector<int> sizes = rows_of_calls(prepared_.job);
  return job().task == kTensorsTask && job().independent_rows && !options_.calls.empty() &&
         (compiles || std::set(sizes.begin(), sizes.end()).size() > 1);
}

void Tuner::race_buckets(TuneReport& report) {
  enum Id : std::size_t { kDynamic, kFixed };
  Plan& plan = report.plan;
  Trial& chosen = *std::ranges::find(report.trials, Verdict::chosen, &Trial::verdict);
  Trial row = chosen;
  row.name = "buckets";
  row.verdict = Verdict::unfinished;
  row.speedup.reset();
  row.items_per_second.reset();
  // The calls as they were given, since their sizes are what matters.
  Job real = job();
  if (!real.is_text()) real.calls = prepared_.job.calls;
  real.checked.resize(std::min(real.checked.size(), real.units()));
  real.target = {race_.winner.path, plan.providers, plan.recipe.rewrites, true};
  trials_.begin_phase();
  const double deadline = left();
  try {
    const auto load = [&](Id id, const Settings& settings) {
      return trials_.load(id, real, settings, real.goal == Goal::latency ? 1 : 0, left());
    };
    const Stopwatch loading;
    const Answers dynamic = load(kDynamic, plan.settings);
    const BucketCosts costs{
        loading.seconds() / kHorizonSeconds,
        std::clamp<std::uint64_t>(usable_memory() / (4 * real.model.info().bytes + 1), 1,
                                  kMostBuckets)};
    row.settings = real.is_text() ? with_text_buckets(context_, plan.settings, real, costs)
                                  : with_row_buckets(plan.settings, real, costs);
    row.name = describe(row.settings);
    const Answers fixed = load(kFixed, row.settings);
    row.detail = judge(options_.gate, dynamic.batched, {fixed.batched}).failure;
    if (!row.detail.empty()) row.verdict = Verdict::inaccurate;
    if (row.detail.empty()) row.detail = trials_.over_limits(kFixed, real.units(), left());
    if (!row.detail.empty() && row.verdict == Verdict::unfinished) {
      row.verdict = Verdict::over_limit;
    }
    // A round has to hold calls of all sizes.
    Duels duels(trials_, real.units(), std::min<std::size_t>(real.units(), 64), budget_);
    const auto result =
        row.detail.empty() ? duels.run(kDynamic, kFixed, deadline / 2, deadline) : std::nullopt;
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
    row.detail = error.cause();
    if (!report.interrupted && error.code() != ErrorCode::timeout) row.verdict = verdict_for(error);
  }
  trials_.stop_all();
  report.trials.push_back(std::move(row));
}

}  // namespace ortune
