#include "tune/buckets.h"

#include <algorithm>
#include <set>

#include "pipeline/bucket_sizes.h"
#include "pipeline/rows.h"
#include "pipeline/token_batches.h"
#include "plan/ranges.h"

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
  if (tuning.survey.work.batching() == Batching::items) {  // Full batches, and lone items.
    const auto full = settings.batch > 0 ? settings.batch : static_cast<int>(kWholeBatch);
    settings.buckets = {static_cast<int>(allowed.min)};
    if (tuning.options.goal == Goal::throughput && full > allowed.min) {
      settings.buckets.push_back(static_cast<int>(std::min<std::int64_t>(full, allowed.max)));
    }
    return settings;
  }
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
  const std::vector<std::size_t> lengths(tuning.survey.sizes.begin(), tuning.survey.sizes.end());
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

}  // namespace

bool may_use_buckets(const Tuning& tuning, const Candidate& candidate) {
  const Overrides& fixed = tuning.options.overrides;
  const Survey& survey = tuning.survey;
  if (fixed.buckets || fixed.length_buckets || survey.random) return false;
  // The CPU provider gains little from fixed shapes, unless the calls have several sizes.
  if (survey.work.batching() == Batching::tokens) {
    return !candidate.is_on_cpu() && survey.variance.empty();
  }
  if (survey.work.batching() == Batching::items) return !candidate.is_on_cpu() && survey.rows > 0;
  if (survey.work.batching() != Batching::rows || survey.rows == 0 || tuning.inputs.generated) {
    return false;
  }
  const std::vector<std::size_t> sizes = rows_of_calls(tuning.inputs.timed);
  return !candidate.is_on_cpu() || std::set(sizes.begin(), sizes.end()).size() > 1;
}

bool needs_buckets(const Tuning& tuning, const Candidate& candidate) {
  return candidate.provider().spec->fixed_shapes && may_use_buckets(tuning, candidate);
}

Settings with_buckets(const Tuning& tuning, const Candidate& candidate) {
  const Survey& survey = tuning.survey;
  const double compile_seconds =
      std::max(survey.start_seconds, candidate.is_on_cpu() ? 0 : tuning.longest_compile);
  const std::uint64_t room = tuning.environment.memory / ((4 * survey.work.graph().bytes) + 1);
  const BucketCosts costs{compile_seconds / kHorizonSeconds,
                          std::clamp<std::uint64_t>(room, 1, kMostBuckets)};
  return survey.work.batching() == Batching::tokens
             ? with_length_buckets(tuning, candidate.settings, costs)
             : with_row_buckets(tuning, candidate.settings, costs);
}

}  // namespace ortune
