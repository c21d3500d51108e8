#pragma once

// One-sided confidence bounds. `risk` is the chance that one is wrong.

#include <array>
#include <cstddef>
#include <span>

#include "tasks/quality.h"

namespace ortune {

/// Each candidate that sees the held-out inputs is another chance to pass by luck. These are the
/// risks for a plan's first, second and third, which together leave 95% confidence.
inline constexpr std::array kRisks{0.04, 0.005, 0.005};

/// The most that the losses come to for each unit of weight, over all inputs like these. It allows
/// for inputs that are too rare to have been seen, and lose at the rate `unseen`. For losses of 0
/// or 1 it is Clopper and Pearson's bound. With `copies`, it predicts the bound for a sample that
/// many times as large.
double upper_bound_of_mean(std::span<const Loss> losses, double unseen, double risk,
                           double copies = 1);

/// Two classifiers' answers to the same inputs. The counts need not be whole.
struct PairedCounts {
  double lost = 0;    ///< Only the first is right.
  double gained = 0;  ///< Only the second is right.
  double inputs = 0;
};

/// The most by which the second's accuracy is lower than the first's, over all inputs like these.
/// It can be negative. With nothing gained it is Clopper and Pearson's bound.
double upper_bound_of_drop(PairedCounts counts, double risk);

/// The least share of all inputs that are no worse than the worst of a sample (Wilks's bound).
double share_within_worst(std::size_t inputs, double risk);

}  // namespace ortune
