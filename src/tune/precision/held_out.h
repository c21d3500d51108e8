#pragma once

// Which of the real inputs go to which use, and whether they are enough.

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "tasks/task.h"
#include "tune/precision/levels.h"

namespace ortune {

/// A hash of an item's content.
std::string digest_of(const Item& item);

/// A sample of `real` in random order. Items that the graph cannot tell apart count once. With
/// `by_row`, each row of a call becomes an item.
std::vector<Item> distinct_items(const Task& task, const std::vector<Item>& real, bool by_row);

/// How many items it takes to calibrate, choose, and show those of `standards` that can be shown.
std::size_t items_for(Batching batching, const std::vector<Standard>& standards);

/// How many items are of use, if there are so many. It is more than items_for() only with a limit
/// on the accuracy loss, whose bound is widened by every input that a candidate gains or loses.
std::size_t items_of_use(Batching batching, const std::vector<Standard>& standards);

/// Drops the standards that no candidate could be shown to meet on so few items, and says how many
/// it takes. The text is empty if all stay.
std::string drop_unprovable(std::vector<Standard>& standards, const TaskSpec& task,
                            std::size_t items, bool by_row);

struct ItemSet {
  std::vector<Item> items;  ///< Single rows are joined into calls again.
  std::size_t size = 0;     ///< Before that.
};

struct Split {
  std::vector<Item> calibration;  ///< A part of `choosing`.
  ItemSet choosing;               ///< For picking layers and candidates.
  ItemSet held_out;               ///< It shares no item with the others.
  bool by_row = false;            ///< Each row of a call counts as an item.
};

/// `items` are enough for `standards`. The sets are smaller if only `affordable` items can be run
/// for each candidate, but never too small for the standards. If the items are rows, `call_rows` is
/// the most that a call should have; otherwise it is 0.
Split split_inputs(const Task& task, std::span<const Item> items, std::size_t call_rows,
                   const std::vector<Standard>& standards, std::size_t affordable);

}  // namespace ortune
