#pragma once

// The search for the settings of one provider and recipe.

#include <cstddef>
#include <optional>
#include <vector>

#include "tune/tuning.h"

namespace ortune {

struct SearchOptions {
  Candidate candidate;  ///< Its settings are not used.
  Space space;
  std::optional<Settings> earlier;  ///< Of a plan from before, to race again.
  bool check_limits = true;         ///< Those on time and memory.
  /// The rewrites have passed a gate of their own, so all settings must give the answers that the
  /// first ones gave.
  bool lossy = false;
};

struct SearchResult {
  std::vector<Trial> trials;
  std::size_t chosen = 0;
  int skipped = 0;  ///< Candidates that there was no time for.
  bool interrupted = false;
};

/// About the least budget that search() can do with.
double least_search_seconds(const Scale& scale);

/// Times the defaults against the baseline. Then races their neighbours, one group of settings at a
/// time, with each winner going on to the next. At last times winner, defaults and baseline afresh.
/// Throws if the first comparison cannot be made, or if the defaults keep failing.
SearchResult search(Tuning& tuning, const SearchOptions& options, const Budget& budget);

}  // namespace ortune
