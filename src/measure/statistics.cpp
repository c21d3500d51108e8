#include "measure/statistics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace ortune {
namespace {

/// `margin` is on the logarithmic scale, which keeps the interval positive.
Ratio around(double value, double margin) {
  return {.value = value, .low = value * std::exp(-margin), .high = value * std::exp(margin)};
}

double margin_of(const Ratio& ratio) { return std::log(ratio.high / ratio.value); }

}  // namespace

std::optional<Ratio> speedup(std::span<const double> baseline, std::span<const double> candidate) {
  if (baseline.size() < 2) return std::nullopt;
  const double baseline_total = std::reduce(baseline.begin(), baseline.end());
  const double candidate_total = std::reduce(candidate.begin(), candidate.end());
  if (baseline_total <= 0 || candidate_total <= 0) return std::nullopt;

  // The delta method: a round moves the ratio's logarithm by the difference of its two shares.
  double squares = 0;
  for (std::size_t i = 0; i < baseline.size(); ++i) {
    const double influence = (baseline[i] / baseline_total) - (candidate[i] / candidate_total);
    squares += influence * influence;
  }
  const auto rounds = static_cast<double>(baseline.size());
  const double deviation = std::sqrt(squares * rounds / (rounds - 1));
  return around(baseline_total / candidate_total, student_t(baseline.size() - 1) * deviation);
}

std::optional<Comparison> compare_logs(std::vector<double> logs, const Noise& noise) {
  const std::size_t count = logs.size();
  const std::size_t trimmed = count / 5;
  const std::size_t kept = count - (2 * trimmed);
  if (count == 0 || kept - 1 + noise.weight == 0) return std::nullopt;
  std::vector<double> sorted = logs;
  std::ranges::sort(sorted);
  const auto middle = std::span(sorted).subspan(trimmed, kept);
  const auto rounds = static_cast<double>(count);
  const double mean = std::reduce(middle.begin(), middle.end()) / static_cast<double>(kept);

  for (double& each : logs) each = std::clamp(each, middle.front(), middle.back());
  const double centre = std::reduce(logs.begin(), logs.end()) / rounds;
  for (double& each : logs) each -= centre;
  // A burst can outlast a round, and rounds that resemble their neighbours tell less.
  const double lagged = std::inner_product(logs.begin() + 1, logs.end(), logs.begin(), 0.0);
  const double squares =
      std::inner_product(logs.begin(), logs.end(), logs.begin(), 0.0) + (2 * std::max(0.0, lagged));
  const std::size_t freedom = kept - 1 + noise.weight;
  const double variance =
      ((squares * rounds / static_cast<double>(kept)) +
       (static_cast<double>(noise.weight) * noise.deviation * noise.deviation)) /
      static_cast<double>(freedom);
  const double error = std::sqrt(variance / rounds);
  return Comparison{around(std::exp(mean), student_t(freedom) * error), count, error};
}

Ratio inverse(const Ratio& ratio) { return {1 / ratio.value, 1 / ratio.high, 1 / ratio.low}; }

double percentile(std::span<const double> sorted, double share) {
  if (sorted.empty()) return 0;
  const auto rank =
      static_cast<std::size_t>(std::ceil((share * static_cast<double>(sorted.size())) - 1e-9));
  return sorted[std::clamp<std::size_t>(rank, 1, sorted.size()) - 1];
}

Ratio chain(const Ratio& first, const Ratio& second) {
  return around(first.value * second.value, std::hypot(margin_of(first), margin_of(second)));
}

double student_t(std::size_t degrees_of_freedom) {
  constexpr std::array kSmall = {12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306};
  if (degrees_of_freedom <= kSmall.size()) return kSmall.at(degrees_of_freedom - 1);
  // Fisher's expansion around the normal distribution; within 0.2% from here on.
  const auto n = static_cast<double>(degrees_of_freedom);
  return 1.96 + (2.3723 / n) + (2.8225 / (n * n));
}

}  // namespace ortune
