#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "ortune/tune.h"
#include "tune/field.h"
#include "tune/space.h"

namespace ortune {

struct SearchOptions {
  Space space;
  Settings baseline;
  std::optional<Settings> earlier;  ///< A plan from before, to race again.
  Scale scale;
  double budget = 0;
  std::size_t heat = 8;  ///< The most challengers that may be loaded at once.
};

struct SearchResult {
  std::vector<Trial> trials;
  std::size_t chosen = 0;
  int skipped = 0;  ///< Candidates that there was no time for.
  bool interrupted = false;
};

/// About the least budget that search() can do with.
double least_search_seconds(const Scale& scale);

/// Times the defaults against the baseline; races their neighbours stage by stage, each winner
/// going on to the next; then times winner, defaults and baseline afresh. Throws if that first
/// comparison cannot be made, or the defaults keep failing.
SearchResult search(TrialRunner& runner, const SearchOptions& options);

}  // namespace ortune
