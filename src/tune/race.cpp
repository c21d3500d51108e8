#include "tune/race.h"

#include <vector>

#include "measure/statistics.h"

namespace ortune {
namespace {

/// Two rounds can agree by luck.
constexpr std::size_t kLeastRounds = 3;

}  // namespace

std::optional<Comparison> compare(const Times& baseline, const Times& candidate, int first_round) {
  std::vector<double> theirs;
  std::vector<double> ours;
  for (const auto& [round, seconds] : candidate) {
    if (round < first_round || !baseline.contains(round)) continue;
    theirs.push_back(baseline.at(round));
    ours.push_back(seconds);
  }
  const auto ratio = speedup(theirs, ours);
  if (!ratio) return std::nullopt;
  return Comparison{.speedup = *ratio, .rounds = ours.size()};
}

bool is_gain(const std::optional<Comparison>& comparison) {
  return comparison && comparison->rounds >= kLeastRounds && comparison->speedup.low > 1 &&
         comparison->speedup.value >= kLeastGain;
}

bool is_hopeless(const std::optional<Comparison>& comparison) {
  if (!comparison) return false;
  const auto& [ratio, rounds] = *comparison;
  if (ratio.value < 0.5) return true;
  if (rounds < kLeastRounds) return false;
  // On a noisy machine the interval closes slowly; by then a loser is plain enough without it.
  return ratio.high < kLeastGain || ratio.value < kClearLoss ||
         (rounds >= 2 * kLeastRounds && ratio.value < 1);
}

std::optional<std::size_t> pick_winner(const Times& incumbent,
                                       std::span<const Times* const> challengers) {
  std::optional<std::size_t> winner;
  for (std::size_t i = 0; i < challengers.size(); ++i) {
    if (!is_gain(compare(incumbent, *challengers[i]))) continue;
    if (!winner || is_gain(compare(*challengers[*winner], *challengers[i]))) winner = i;
  }
  return winner;
}

}  // namespace ortune
