#include "tune/precision/bounds.h"

#include <algorithm>
#include <boost/math/special_functions/beta.hpp>
#include <cmath>

namespace ortune {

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
  using InDoubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  return unseen - (room * stretch * boost::math::ibeta_inv(shape, size - shape, risk, InDoubles()));
}

double share_within_worst(std::size_t inputs, double risk) {
  return std::pow(risk, 1 / static_cast<double>(inputs));
}

}  // namespace ortune
