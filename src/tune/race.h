#pragma once

// The decisions of a race, from times alone.

#include <cstddef>
#include <map>
#include <optional>
#include <span>

#include "ortune/plan.h"

namespace ortune {

/// Under this ratio a candidate has lost, however wide its interval still is.
inline constexpr double kClearLoss = 0.85;
/// A smaller gain is not worth a plan that is less simple.
inline constexpr double kLeastGain = 1.02;

/// One candidate's seconds, by round. Every candidate in a round does the same work.
using Times = std::map<int, double>;

struct Comparison {
  Ratio speedup;
  std::size_t rounds = 0;
};

/// `candidate` against `baseline`, over the rounds from `first_round` on that both ran.
std::optional<Comparison> compare(const Times& baseline, const Times& candidate,
                                  int first_round = 0);

/// Whether a candidate has earned the place of a simpler one: its gain is beyond the noise, and
/// large enough to matter.
bool is_gain(const std::optional<Comparison>& comparison);

/// Whether more rounds are wasted on a challenger that compares so with some rival.
bool is_hopeless(const std::optional<Comparison>& comparison);

/// The challenger that takes over, if any. Challengers come simplest first, and a later one must
/// also show a gain over an earlier one that won.
std::optional<std::size_t> pick_winner(const Times& incumbent,
                                       std::span<const Times* const> challengers);

}  // namespace ortune
