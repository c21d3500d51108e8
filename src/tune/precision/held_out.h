#pragma once

#include <cstddef>

#include "tune/job.h"

namespace ortune {

/// Fewer say too little about a lower precision.
inline constexpr std::size_t kEnoughInputs = 100;
inline constexpr std::size_t kEnoughWords = 200;

/// Real inputs in two sets that share none.
struct Split {
  Job calibration;
  Job held_out;  ///< All of its units are checked.
};

/// `surveyed` is the job that is timed, which tells how calls may be cut. The sets are smaller if
/// only `affordable` items can be run for each candidate, but never too small to go by.
Split split_inputs(Job real, const Job& surveyed, std::size_t affordable);

/// Texts, clips, rows or calls: what a speed counts.
std::size_t items_in(const Job& job);

}  // namespace ortune
