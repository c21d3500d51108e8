#pragma once

// Which of some entries is the fastest.

#include <optional>

#include "tune/field.h"

namespace ortune {

/// A smaller gain is not worth a plan that is less simple.
inline constexpr double kLeastGain = 1.02;
/// Two rounds can agree by luck.
inline constexpr int kLeastRounds = 3;

/// Whether a gain is beyond the noise, and large enough to matter.
bool is_gain(const std::optional<Comparison>& comparison);
/// Whether more rounds would be wasted on a challenger with this result against the leader.
bool is_hopeless(const std::optional<Comparison>& comparison);
/// Whether `entry` has earned the place of `simpler`.
bool has_earned(const Field& field, const Entry& entry, const Entry& simpler);

/// About how many rounds it takes, in this much noise, to tell two entries 5% apart.
int rounds_to_resolve(const Noise& noise);

struct Standing {
  Entry* leader = nullptr;
  Entries close;  ///< A few that may yet be faster. They join the next contest.
};

struct Deadlines {
  /// The same `last`, and a part of the time until `planned`.
  [[nodiscard]] Deadlines slice(double fraction) const { return {planned.slice(fraction), last}; }

  Budget planned;
  Budget last;  ///< What has begun may go on until this, to get the rounds that a verdict takes.
};

/// Races the challengers against the leader, in heats that fit into memory, and drops losers early.
/// The likeliest winner should come first: those that there is no time for are left out.
void contest(Field& field, Standing& standing, const Entries& challengers, const Deadlines& time);

/// Starts the entry. If it fails the gate or a limit, starts it with ever more modest settings.
/// Returns the first that passes, or else the last.
Entry& start_modestly(Field& field, Entry& entry, bool overrun = false);

}  // namespace ortune
