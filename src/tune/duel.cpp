#include "tune/duel.h"

#include <algorithm>
#include <array>

namespace ortune {

Duels::Duels(TrialRunner& runner, std::size_t units, std::size_t least, double budget)
    : runner_(runner),
      units_(units),
      least_(least),
      round_seconds_(std::clamp(budget / 200, 0.02, 0.5)) {}

double Duels::unit_seconds(std::size_t id) const { return paces_.contains(id) ? paces_.at(id) : 0; }

double Duels::time(std::size_t id, std::size_t units, double deadline) {
  const double patience = std::max(0.0, deadline - runner_.elapsed());
  const double seconds = runner_.time(id, {.first = next_unit_, .count = units}, patience).seconds;
  paces_[id] = seconds / static_cast<double>(units);
  return seconds;
}

std::optional<Comparison> Duels::run(std::size_t leader, std::size_t challenger, double hurry,
                                     double deadline) {
  constexpr int kMostRounds = 8;
  // Its pace is not known, and may be a hundred times the leader's.
  time(challenger, least_, deadline);
  std::array<Times, 2> times;
  std::size_t units = 0;
  for (int round = 0; round < kMostRounds; ++round) {
    if (round < 2) {
      const double pace = std::max(unit_seconds(challenger), unit_seconds(leader));
      units = least_ * static_cast<std::size_t>(std::clamp(
                           round_seconds_ / pace / static_cast<double>(least_), 1.0, 1e5));
    }
    next_unit_ = (next_unit_ + units) % units_;
    for (const int side : {round % 2, 1 - (round % 2)}) {
      times[side][round] = time(side == 0 ? leader : challenger, units, deadline);
    }
    const auto so_far = compare(times[0], times[1]);
    if (is_hopeless(so_far) || (round >= 3 && is_gain(so_far)) ||
        (round >= 2 && runner_.elapsed() >= hurry)) {
      break;
    }
  }
  return compare(times[0], times[1]);
}

}  // namespace ortune
