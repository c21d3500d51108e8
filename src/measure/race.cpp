#include "measure/race.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ortune/error.h"

namespace ortune {

void Race::play(std::vector<Entrant*> entrants, const TurnOf& turn_of,
                const OnFailure& on_failure) {
  const int number = round_++;
  const std::size_t first = next_item_;
  // Going forwards and then backwards cancels a steady drift. Rotating gives each a turn at the
  // ends.
  std::ranges::rotate(entrants, entrants.begin() + (number / 2 % std::ssize(entrants)));
  if (number % 2 == 1) std::ranges::reverse(entrants);

  for (Entrant* entrant : entrants) {
    if (!entrant->instance) continue;
    try {
      Turn turn = turn_of(*entrant, first);
      turn.load.first = first;
      Round round = entrant->instance->time(turn.load, turn.timeout);
      const double pace =
          round.seconds / (turn.work > 0 ? turn.work : static_cast<double>(round.items));
      entrant->pace = entrant->rounds.empty() ? pace : std::sqrt(entrant->pace * pace);
      entrant->log_paces[number] = std::log(pace);
      next_item_ = std::max(next_item_, round.end);
      entrant->rounds[number] = std::move(round);
    } catch (const Error& error) {
      if (!on_failure) throw;
      on_failure(*entrant, error);
    }
  }
  learn_noise(entrants, number);
}

void Race::play(std::vector<Entrant*> entrants, const Load& load) {
  play(std::move(entrants), [&](const Entrant&, std::size_t) { return Turn{load}; }, {});
}

// The ratio of two entrants changes from one round to the next only by noise.
void Race::learn_noise(const std::vector<Entrant*>& entrants, int number) {
  constexpr std::size_t kRemembered = 100;
  constexpr std::size_t kMostWeight = 6;
  std::optional<double> last;
  for (const Entrant* entrant : entrants) {
    const auto& paces = entrant->log_paces;
    if (!paces.contains(number) || !paces.contains(number - 1)) continue;
    const double change = paces.at(number) - paces.at(number - 1);
    if (last) {
      // A mean of absolute values, which one burst sways less than a mean of squares.
      const double deviation = std::abs(change - *last) * std::sqrt(std::numbers::pi) / 2;
      noise_.deviation +=
          (deviation - noise_.deviation) / static_cast<double>(std::min(++changes_, kRemembered));
    }
    last = change;
  }
  noise_.weight = std::min(changes_ / 3, kMostWeight);
}

std::optional<Comparison> Race::compare(const Entrant& baseline, const Entrant& candidate,
                                        int first_round) const {
  std::vector<double> logs;
  auto theirs = baseline.log_paces.lower_bound(first_round);
  auto ours = candidate.log_paces.lower_bound(first_round);
  while (theirs != baseline.log_paces.end() && ours != candidate.log_paces.end()) {
    if (theirs->first < ours->first) {
      theirs = baseline.log_paces.lower_bound(ours->first);
    } else if (ours->first < theirs->first) {
      ours = candidate.log_paces.lower_bound(theirs->first);
    } else {
      logs.push_back((theirs++)->second - (ours++)->second);
    }
  }
  return compare_logs(std::move(logs), noise_);
}

}  // namespace ortune
