#pragma once

#include <functional>
#include <vector>

#include "tune/contenders.h"
#include "tune/field.h"

namespace ortune {

struct ProviderRaceOptions {
  Contender reference;  ///< The CPU, which every other is measured against.
  std::vector<Contender> contenders;
  bool named = false;  ///< The user has chosen the provider, so the reference cannot win.
  bool lossy = false;  ///< Try options that lower precision.
  Scale scale;
  double budget = 0;
  /// Points the runner at a contender, and returns its default settings.
  std::function<Settings(const Contender&)> aim;
  /// The exact rewrites to try on the winner, if any.
  std::function<std::vector<Rewrite>(const ProviderSpec&)> rewrites;
};

struct ProviderRace {
  Contender winner;
  std::size_t winning_row = 0;
  /// The reference first. Each `speedup` is over the winner.
  std::vector<Trial> trials;
  double unit_seconds = 0;  ///< The winner's pace; 0 if it was not timed.
  bool interrupted = false;
};

/// Duels each contender with the leader so far, then tries the tunable options of those that came
/// close, then rewrites. Only two are loaded at a time, since a device's memory is scarce. Throws
/// if a provider that was named cannot run or does not pass the gate.
ProviderRace race_providers(TrialRunner& runner, const ProviderRaceOptions& options);

}  // namespace ortune
