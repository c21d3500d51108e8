#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "ortune/plan.h"

namespace ortune {

/// How many times as fast `candidate` is as `baseline`, from their times on the same work in the
/// same rounds. It is the ratio of the totals, as a user would see it over all of that work; its
/// interval comes from how far the rounds stray from that ratio. Nothing for under two rounds.
std::optional<Ratio> speedup(std::span<const double> baseline, std::span<const double> candidate);

/// How far the logarithm of a round's ratio is expected to stray, from other comparisons.
struct Noise {
  /// `deviation`, or that of a usual machine while it is not known.
  [[nodiscard]] double likely() const { return weight > 0 ? deviation : 0.06; }

  double deviation = 0;
  std::size_t weight = 0;  ///< How many rounds this knowledge counts for.
};

/// A speed ratio, from rounds that both sides ran.
struct Comparison {
  /// Whether the true ratio is over 1 at odds of about five to one.
  [[nodiscard]] bool leans_faster() const { return std::log(speedup.value) > error; }

  Ratio speedup;
  std::size_t rounds = 0;
  double error = 0;  ///< The standard error of the ratio's logarithm.
};

/// From the logarithm of each round's ratio. The highest and the lowest fifth are left out, since a
/// burst of other work hits one side of a round (Yuen's method). With few rounds, the interval
/// rests on `noise`. Nothing if the two together give no interval. `logs` are in the order of time.
std::optional<Comparison> compare_logs(std::vector<double> logs, const Noise& noise = {});

/// The ratio b/a, from a/b.
Ratio inverse(const Ratio& ratio);

/// Two processes that run the same plan differ by up to about this, because of their memory layout.
/// The bias lasts as long as the processes, so the variation between rounds does not show it.
inline constexpr double kProcessBias = 1.03;

/// The value that `share` of `sorted` are at or under; 0 if there are none.
double percentile(std::span<const double> sorted, double share);

/// The ratio a/c, from a/b and b/c that were measured independently.
Ratio chain(const Ratio& first, const Ratio& second);

/// The 97.5th percentile of Student's t distribution.
double student_t(std::size_t degrees_of_freedom);

}  // namespace ortune
