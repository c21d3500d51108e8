#pragma once

#include <vector>

#include "tune/precision/offers.h"
#include "tune/precision/trials.h"

namespace ortune {

struct PrecisionRaceOptions {
  std::vector<Offer> offers;
  std::vector<Standard> standards;  ///< The strictest first; there is at least one.
  Budget deadline;                  ///< For choosing candidates.
  Budget last_deadline;             ///< For checking them on the held-out inputs.
};

/// A candidate that passed the gate on the held-out inputs, and is faster than the exact plan.
struct PrecisionWinner {
  Candidate candidate;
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
  std::vector<PrecisionWinner> winners;
  bool interrupted = false;
};

/// Moves each offer's worst layers back to FP32 until it is likely to pass the gate, and times it.
/// Only then are the fastest checked on the held-out inputs, which accept or reject a candidate and
/// influence nothing else.
PrecisionRace race_precisions(PrecisionTrials& trials, const PrecisionRaceOptions& options);

}  // namespace ortune
