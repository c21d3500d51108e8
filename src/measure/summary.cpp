#include "measure/summary.h"

#include <algorithm>

#include "base/names.h"
#include "measure/statistics.h"

namespace ortune {
namespace {

constexpr double kWidestInterval = 1.05;

double pace_of(const Round& round) { return round.seconds / static_cast<double>(round.items); }

std::vector<double> paces_of(std::span<const Round> rounds) {
  std::vector<double> paces(rounds.size());
  std::ranges::transform(rounds, paces.begin(), pace_of);
  return paces;
}

}  // namespace

std::string_view to_string(Difference difference) noexcept {
  return name_at(difference, {"no difference", "faster", "slower"});
}

bool has_settled(std::span<const Round> rounds) {
  if (rounds.size() < 3) return false;
  const std::vector<double> last = paces_of(rounds.last(3));
  return last[0] < kWidestInterval * std::min(last[1], last[2]);
}

void summarise(std::span<const Round> rounds, BenchRow& row) {
  std::vector<double> items;
  std::vector<double> seconds;
  std::vector<double> latencies;
  double cpu = 0;
  std::array<double, 3> steps{};
  row.calls = 0;
  for (const Round& round : rounds) {
    items.push_back(static_cast<double>(round.items));
    seconds.push_back(round.seconds);
    latencies.insert(latencies.end(), round.latencies.begin(), round.latencies.end());
    cpu += round.cpu_seconds;
    row.calls += round.calls;
    row.peak_bytes = round.peak_bytes;
    std::ranges::transform(steps, round.steps, steps.begin(), std::plus{});
  }
  std::ranges::sort(latencies);
  row.percentiles.clear();
  for (int percent = 0; percent <= 100; ++percent) {
    row.percentiles.push_back(percentile(latencies, percent / 100.0));
  }
  const double rate = items[0] / seconds[0];  // A single round has no interval.
  row.items_per_second = speedup(items, seconds).value_or(Ratio{rate, rate, rate});
  row.cpu_seconds = cpu / static_cast<double>(row.calls);
  for (std::size_t i = 0; const char* step : {"preprocessing", "inference", "postprocessing"}) {
    if (const double sum = steps[i++]; sum > 0) {
      row.steps[step] = sum / static_cast<double>(row.calls);
    }
  }
  row.noisy =
      rounds.size() < 2 || row.items_per_second.high > kWidestInterval * row.items_per_second.value;
}

void compare_rounds(std::span<const Round> baseline, std::span<const Round> rounds, BenchRow& row) {
  row.speedup = speedup(paces_of(baseline), paces_of(rounds));
  if (!row.speedup) return;
  Ratio& ratio = *row.speedup;
  ratio.low /= kProcessBias;
  ratio.high *= kProcessBias;
  if (ratio.low > 1) row.difference = Difference::faster;
  if (ratio.high < 1) row.difference = Difference::slower;
}

}  // namespace ortune
