#include "tune/precision/bounds.h"

#include <algorithm>
#include <boost/math/special_functions/beta.hpp>
#include <cmath>
#include <numbers>
#include <numeric>

namespace ortune {
namespace {

using InDoubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;

struct DropTail {
  double drop;
  double chance;  ///< That the randomly weighted mean is over `drop`.
};

/// Lugannani and Rice's saddlepoint formula, for the mean of `counts` under flat Dirichlet weights.
/// As `tilt` goes from 0 to 1, the drop that it is for goes from their plain mean to 1.
DropTail drop_tail(PairedCounts counts, double tilt) {
  const std::array<Loss, 3> groups{
      {{1, counts.lost}, {0, counts.inputs - counts.lost - counts.gained}, {-1, counts.gained}}};
  Loss tilted{0, 0};
  for (const auto& [loss, count] : groups) {
    const double weight = count / (1 - (tilt * loss));
    tilted = {tilted.amount + (weight * loss), tilted.weight + weight};
  }
  const double drop = tilted.amount / tilted.weight;
  double deviance = 0;
  double curvature = 0;
  for (const auto& [loss, count] : groups) {
    deviance += 2 * count * (std::log1p(-tilt * loss) - std::log1p(-tilt * drop));
    curvature += count * std::pow(tilt * (loss - drop) / (1 - (tilt * loss)), 2);
  }
  const double root = std::sqrt(deviance);
  const double density = std::exp(-deviance / 2) / std::sqrt(2 * std::numbers::pi);
  return {drop, (std::erfc(root / std::numbers::sqrt2) / 2) +
                    (density * ((1 / std::sqrt(curvature)) - (1 / root)))};
}

}  // namespace

// This is Gaffke's bound: a quantile of the mean of the sample and one unseen input, under random
// (flat Dirichlet) weights. Unlike Student's t, it holds for skewed losses and for a sample that
// has none. That mean is taken to have the beta distribution with its first three moments that ends
// at `unseen`, which is exact when the losses take two values.
double upper_bound_of_mean(std::span<const Loss> losses, double unseen, double risk,
                           double copies) {
  Loss sum{0, 0};
  double squared_weights = 0;
  for (const Loss& each : losses) {
    sum = {sum.amount + each.amount, sum.weight + each.weight};
    squared_weights += each.weight * each.weight;
  }
  if (sum.weight == 0) return std::max(unseen, sum.amount);
  // The size of the input that a typical unit of weight is in, so that empty ones prove nothing.
  const double typical = squared_weights / sum.weight;
  const double total = (copies * sum.weight) + typical;
  const double mean = ((copies * sum.amount) + (unseen * typical)) / total;

  double squares = 0;
  double cubes = 0;
  const auto add = [&](const Loss& loss, double times) {
    const double influence = (loss.amount - (mean * loss.weight)) / total;
    squares += times * influence * influence;
    cubes += times * influence * influence * influence;
  };
  for (const Loss& each : losses) add(each, copies);
  add({unseen * typical, typical}, 1);
  const double room = unseen - mean;
  if (room <= 0 || squares == 0) return std::max(unseen, mean);

  const double count = (copies * static_cast<double>(losses.size())) + 1;
  const double spread = squares * count / (count + 1) / (room * room);
  const double skew = 2 * cubes / squares * count / (count + 2) / room;
  const double size = 2 * (1 - skew - spread) / ((2 * spread) + skew);
  if (!std::isfinite(size) || size <= 0) return unseen;
  const double stretch = 1 + (spread * (size + 1));
  const double shape = size / stretch;
  return unseen - (room * stretch * boost::math::ibeta_inv(shape, size - shape, risk, InDoubles()));
}

// Gaffke's bound again, with one unseen input that is lost. Matching moments fails here, because
// gains skew the mean away from the end at 1.
double upper_bound_of_drop(PairedCounts counts, double risk) {
  if (counts.lost >= counts.inputs) return 1;
  if (counts.gained == 0) {
    return 1 -
           boost::math::ibeta_inv(counts.inputs - counts.lost, counts.lost + 1, risk, InDoubles());
  }
  ++counts.lost;
  ++counts.inputs;
  double low = 0;
  double high = 1;
  for (int step = 0; step < 40; ++step) {
    const double middle = std::midpoint(low, high);
    (drop_tail(counts, middle).chance <= risk ? high : low) = middle;
  }
  return high < 1 ? drop_tail(counts, high).drop : 1;
}

double share_within_worst(std::size_t inputs, double risk) {
  return std::pow(risk, 1 / static_cast<double>(inputs));
}

}  // namespace ortune
