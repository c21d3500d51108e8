#pragma once

#include <optional>
#include <vector>

#include "tune/precision/lab.h"
#include "tune/precision/offers.h"

namespace ortune {

struct PrecisionRaceOptions {
  std::vector<Offer> offers;
  std::vector<Rewrite> exact;       ///< The exact plan's.
  std::vector<Standard> standards;  ///< The strictest first; there is at least one.
  std::size_t held_out = 0;         ///< How many such inputs the lab has.
  double deadline = 0;              ///< For choosing candidates.
  double last_deadline = 0;         ///< For checking them on the held-out inputs.
};

/// A candidate that passed the gate on the held-out inputs, and is faster than the exact plan.
struct Finalist {
  Lossy candidate;
  Assessment assessment;
  QualityEvidence evidence;
  Standard standard;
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

/// Gives each offer its worst layers back in FP32 until it is likely to pass the gate, and times
/// it. Only then do the fastest see the held-out inputs, which say yes or no and steer nothing
/// else.
PrecisionRace race_precisions(Lab& lab, const PrecisionRaceOptions& options);

}  // namespace ortune
