#pragma once

#include <optional>
#include <span>

#include "ortune/plan.h"

namespace ortune {

/// How many times as fast `candidate` is as `baseline`, from their times on the same work in the
/// same rounds. It is the ratio of the totals, as a user would see it over all of that work; its
/// interval comes from how far the rounds stray from that ratio. Nothing for under two rounds.
std::optional<Ratio> speedup(std::span<const double> baseline, std::span<const double> candidate);

/// The value that `share` of `sorted` are at or under; 0 if there are none.
double percentile(std::span<const double> sorted, double share);

/// The ratio a/c, from a/b and b/c that were measured independently.
Ratio chain(const Ratio& first, const Ratio& second);

/// The 97.5th percentile of Student's t distribution.
double student_t(std::size_t degrees_of_freedom);

}  // namespace ortune
