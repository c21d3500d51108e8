#pragma once

// The stages of tune() that follow the race of providers. Each takes the part of the budget that
// it may use.

#include <optional>
#include <vector>

#include "tune/provider_race.h"

namespace ortune {

/// What the race of providers has settled.
struct ExactChoice {
  ProviderRace race;
  Plan plan;                        ///< It lacks the settings and the measurements.
  std::optional<Settings> earlier;  ///< Of the plan that was in use, to race again.
};

/// Searches for the settings of the exact plan, and makes the report.
TuneReport search_exact(Tuning& tuning, const ExactChoice& choice, const Budget& budget,
                        bool check_limits = true);

/// The candidate's recipe, with the samples by which another machine checks it.
Recipe recipe_with_samples(Tuning& tuning, const Candidate& candidate, const Budget& deadline);

/// What lower precisions are held to, and checked on.
struct LossyGoal {
  std::vector<Standard> standards;  ///< Those that there are enough items to show.
  std::vector<Item> items;          ///< The real ones, each once.
};

LossyGoal settle_lossy_goal(Tuning& tuning);

/// In the place of search_exact(): a short exact search, the race of precisions, and a search for
/// its winner's settings.
TuneReport search_lossy(Tuning& tuning, ExactChoice choice, LossyGoal goal, const Budget& budget);

/// Whether sessions of fixed shapes could be faster on this provider.
bool may_use_buckets(const Tuning& tuning, const Candidate& winner);

/// Duels the report's plan with and without buckets. `winner` gives its runtime.
void race_buckets(Tuning& tuning, const Candidate& winner, TuneReport& report);

}  // namespace ortune
