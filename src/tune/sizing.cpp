#include "tune/sizing.h"

#include <algorithm>
#include <bit>

#include "hardware/machine.h"
#include "pipeline/rows.h"

namespace ortune {

Settings plain_settings(const Overrides& fixed, int cores) {
  return {.threads = fixed.threads.value_or(is_confined() ? cores : 0),
          .optimization = fixed.optimization.value_or(Optimization::all),
          .assume_independent_rows = fixed.assume_independent_rows.value_or(false)};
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
  } else if (job.task == kTranscribeTask) {
    scale.block = static_cast<std::size_t>(std::min(cores, 4));
    scale.least_slice_seconds = 4 * cores * scale.unit_seconds;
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
                const TuneOptions& options, int cores, const Providers& providers) {
  Space space{.defaults = defaults_on(providers, prepared.defaults,
                                      options.overrides.threads.value_or(cores), job.goal),
              .fixed = options.overrides,
              .goal = job.goal,
              .rows = rows_a_call(job),
              .tiny = scale.unit_seconds < 0.002,
              .limited = options.max_p95 || options.max_memory};
  if (job.is_text()) {
    space.batching = Batching::tokens;
  } else if (job.is_tensors() && job.goal == Goal::latency) {
    space.fixed.batch.reset();  // It gave the size of a call, which is not to be cut further.
  } else if (space.rows > 1) {
    space.batching = Batching::rows;
  }
  return space;
}

Scale at_pace(Scale scale, double unit_seconds) {
  // The baseline still runs on the CPU, so the slowest unit can only grow.
  scale.slowest_seconds *= std::max(1.0, unit_seconds / scale.unit_seconds);
  scale.unit_seconds = unit_seconds;
  return scale;
}

}  // namespace ortune
