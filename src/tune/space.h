#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <vector>

#include "ortune/settings.h"
#include "tasks/task.h"

namespace ortune {

/// The items that tasks stack when `batch` sets no limit.
inline constexpr std::size_t kWholeBatch = 32;

/// The settings that may be tried for one model and goal.
struct Space {
  Settings defaults;
  Overrides fixed;
  Goal goal = Goal::throughput;
  /// `rows` to vary `batch`, or `tokens` to vary `batch_tokens`. Unset: neither is varied.
  std::optional<Batching> batching;
  std::size_t rows = 0;     ///< The most in a batch, for Batching::rows.
  bool tiny = false;        ///< A call is so short that waking threads may cost more than it gains.
  bool invariant = true;    ///< An item gets the same answer in any batch.
  bool keep_graph = false;  ///< The outputs cannot be checked, so the graph must stay as it is.
  bool limited = false;     ///< There is a limit on the time of a batch, or on memory.
  bool on_device = false;   ///< It takes far larger batches to fill one than to fill a core.
};

/// Settings are searched one group at a time, the most important first.
enum class SettingGroup { threads, batching, options };
inline constexpr std::array kSettingGroups = {SettingGroup::threads, SettingGroup::batching,
                                              SettingGroup::options};

/// The defaults, as far as the user has not fixed them and batching is harmless.
Settings starting_point(const Space& space);

/// What to try in turn if `start` fails the gate or a limit.
std::vector<Settings> fallbacks(const Space& space, const Settings& start);

/// `base` with its threads split between this many streams. Each thread keeps about as much work in
/// a batch.
Settings with_streams(const Space& space, Settings base, int threads, int streams);

/// The neighbours of `base` in one group, the likeliest winner first.
std::vector<Settings> variants(const Space& space, SettingGroup group, const Settings& base);

}  // namespace ortune
