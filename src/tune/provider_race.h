#pragma once

#include <vector>

#include "tune/tuning.h"

namespace ortune {

struct ProviderRace {
  Candidate winner;
  std::size_t winning_row = 0;
  /// The CPU first; empty if there was nothing to race. Each `speedup` is over the winner.
  std::vector<Trial> trials;
  double item_seconds = 0;  ///< The winner's; 0 if it was not timed.
  bool interrupted = false;
};

/// Duels each rival with the leader so far. Then tries the tunable options of those that came
/// close, and at last the exact rewrites. Only two are loaded at a time, since a device's memory is
/// scarce. Throws if a provider that was named cannot run or does not pass the gate.
ProviderRace race_providers(Tuning& tuning, const Budget& budget);

}  // namespace ortune
