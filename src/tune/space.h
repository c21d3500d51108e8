#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "ortune/settings.h"

namespace ortune {

enum class Batching {
  none,    ///< Calls run as they are.
  rows,    ///< Calls may be cut, since the rows are independent.
  tokens,  ///< Texts are sorted and grouped.
};

/// The settings that may be tried for one model and goal.
struct Space {
  Settings defaults;
  Overrides fixed;
  Goal goal = Goal::throughput;
  Batching batching = Batching::none;
  std::size_t rows = 0;     ///< Of a call, for Batching::rows.
  bool tiny = false;        ///< A call is so short that waking threads may cost more than it gains.
  bool invariant = true;    ///< A text gets the same vector in any batch.
  bool keep_graph = false;  ///< The outputs cannot be checked, so the graph must stay as it is.
  bool limited = false;     ///< There is a limit on the time of a batch, or on memory.
};

/// Settings are searched one group at a time, the most important first.
enum class Stage { threads, batching, options };
inline constexpr std::array kStages = {Stage::threads, Stage::batching, Stage::options};

/// Where to start from: the first of these that passes the gate.
std::vector<Settings> starting_points(const Space& space);

/// The neighbours of `base` in one stage, the simplest first.
std::vector<Settings> variants(const Space& space, Stage stage, const Settings& base);

}  // namespace ortune
