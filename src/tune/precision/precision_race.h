#pragma once

#include <optional>
#include <vector>

#include "tune/precision/lab.h"
#include "tune/precision/offers.h"

namespace ortune {

struct PrecisionRaceOptions {
  std::vector<Offer> offers;
  std::vector<Rewrite> exact;  ///< The exact plan's.
  Accuracy asked = Accuracy::close;
  Gate gate;
  double deadline = 0;
};

/// A candidate that passed the gate, and is faster than the exact plan.
struct Finalist {
  Lossy candidate;
  Assessment assessment;
  Accuracy accuracy = Accuracy::close;  ///< The strictest level whose own limits it meets.
  Ratio over_exact;
  std::size_t row = 0;
};

struct PrecisionRace {
  /// Each `speedup` is over the exact plan.
  std::vector<Trial> trials;
  /// At most one for each level; each is looser and faster than the one before.
  std::vector<Finalist> winners;
  bool interrupted = false;
};

/// Takes each offer through the gate. One that fails gets its worst layers back in FP32 until it
/// passes, and is then timed.
PrecisionRace race_precisions(Lab& lab, const PrecisionRaceOptions& options);

}  // namespace ortune
