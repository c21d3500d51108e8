#include "measure/race.h"

#include <algorithm>
#include <cmath>

#include "measure/statistics.h"
#include "ortune/error.h"

namespace ortune {
namespace {

/// Two rounds can agree by luck.
constexpr std::size_t kLeastForVerdict = 3;

}  // namespace

std::optional<Comparison> compare(const Entrant& baseline, const Entrant& candidate,
                                  int first_round) {
  std::vector<double> theirs;
  std::vector<double> ours;
  for (const auto& [number, round] : candidate.rounds) {
    if (number < first_round || !baseline.rounds.contains(number)) continue;
    theirs.push_back(baseline.rounds.at(number).seconds);
    ours.push_back(round.seconds);
  }
  const auto ratio = speedup(theirs, ours);
  if (!ratio) return std::nullopt;
  return Comparison{.speedup = *ratio, .rounds = ours.size()};
}

bool is_gain(const std::optional<Comparison>& comparison) {
  return comparison && comparison->rounds >= kLeastForVerdict && comparison->speedup.low > 1 &&
         comparison->speedup.value >= kLeastGain;
}

bool is_hopeless(const std::optional<Comparison>& comparison) {
  if (!comparison) return false;
  const auto& [ratio, rounds] = *comparison;
  if (ratio.value < 0.5) return true;
  if (rounds < kLeastForVerdict) return false;
  // On a noisy machine the interval closes slowly, and a loser is clear long before it does.
  return ratio.high < kLeastGain || ratio.value < kClearLoss ||
         (rounds >= 2 * kLeastForVerdict && ratio.value < 1);
}

void Race::play(std::vector<Entrant*> entrants, Load load, const Timeout& timeout,
                const OnFailure& on_failure) {
  const int number = round_++;
  load.first = next_item_;
  // Going forwards and then backwards cancels a steady drift. Rotating gives each a turn at the
  // ends.
  std::ranges::rotate(entrants, entrants.begin() + (number / 2 % std::ssize(entrants)));
  if (number % 2 == 1) std::ranges::reverse(entrants);

  for (Entrant* entrant : entrants) {
    if (!entrant->instance) continue;
    try {
      Round round = entrant->instance->time(load, timeout ? timeout(*entrant) : INFINITY);
      const double pace = round.seconds / static_cast<double>(round.end - load.first);
      entrant->item_seconds = entrant->rounds.empty() ? pace : (entrant->item_seconds + pace) / 2;
      next_item_ = round.end;
      entrant->rounds[number] = std::move(round);
    } catch (const Error& error) {
      if (!on_failure) throw;
      if (!on_failure(*entrant, error)) return;
    }
  }
}

std::optional<Comparison> Race::duel(Entrant& leader, Entrant& challenger, const DuelRules& rules) {
  constexpr int kMostRounds = 8;
  const double round_seconds = std::clamp(rules.stage_seconds / 200, 0.02, 0.5);
  // The challenger may be a hundred times slower than the leader, so it starts on very little.
  Load load{.items = rules.least_items};
  const auto least = static_cast<double>(rules.least_items);
  challenger.item_seconds =
      challenger.instance->time(load, rules.deadline.timeout()).seconds / least;

  for (int round = 0; round < kMostRounds; ++round) {
    if (round < 2) {
      const double pace = std::max(challenger.item_seconds, leader.item_seconds);
      load.items = rules.least_items *
                   static_cast<std::size_t>(std::clamp(round_seconds / pace / least, 1.0, 1e5));
    }
    play({&leader, &challenger}, load, [&](const Entrant&) { return rules.deadline.timeout(); });
    const auto so_far = compare(leader, challenger);
    if (is_hopeless(so_far) || (round >= 3 && is_gain(so_far)) ||
        (round >= 2 && rules.hurry.left() <= 0)) {
      break;
    }
  }
  return compare(leader, challenger);
}

}  // namespace ortune
