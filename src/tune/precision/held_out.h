#pragma once

// Which of the real inputs go to which use, and whether they are enough.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "tune/job.h"
#include "tune/precision/levels.h"

namespace ortune {

/// A sample of `real` in random order, with a unit for each item: a text, a clip, a row or a call.
/// Items that the graph cannot tell apart count once. `surveyed` is the job that is timed, which
/// tells whether calls may be cut.
Job distinct_items(const Context& context, Job real, const Job& surveyed);

/// The held-out items that it takes to show each of `standards`, of those that can be shown.
std::size_t held_out_for(std::string_view task, const std::vector<Standard>& standards);
/// The same, with those for calibrating and choosing.
std::size_t items_for(std::string_view task, const std::vector<Standard>& standards);

/// Drops the standards that no candidate could be shown to meet on `items`, and says how many it
/// takes. The text is empty if all stay.
std::string drop_unprovable(std::vector<Standard>& standards, const Job& items);

/// All of a job's units are checked.
struct Split {
  Job calibration;  ///< A part of `choosing`.
  Job choosing;     ///< For picking layers and candidates, and for timing them.
  Job held_out;     ///< None of the others.
};

/// `items` are enough for `standards`. The sets are smaller if only `affordable` items can be run
/// for each candidate, but never too small for that.
Split split_inputs(const Job& items, const Job& surveyed, const std::vector<Standard>& standards,
                   std::size_t affordable);

/// Texts, clips, rows or calls: what a speed counts.
std::size_t items_in(const Job& job);

}  // namespace ortune
