#pragma once

#include <functional>
#include <vector>

#include "tune/contest.h"
#include "tune/precision/offers.h"
#include "tune/precision/trials.h"

namespace ortune {

struct Prospect {
  Offer offer;
  Entry* base = nullptr;  ///< Its provider's best exact form.
};

struct PrecisionRaceOptions {
  std::vector<Prospect> prospects;
  std::vector<Standard> standards;  ///< The strictest first; there is at least one.
  Entry* exact = nullptr;           ///< To be beaten. Null if no exact form keeps to the limits.
  /// For choosing candidates. Once one is likely to pass, no other is begun after `planned`.
  Deadlines time;
  Budget proof_deadline;  ///< For checking them on the held-out inputs.
  /// Called at most once for each level. Each winner is looser and faster than the one before.
  std::function<void(Accuracy, Entry&)> on_winner;
};

/// Moves each offer's worst layers back to FP32 until it is likely to pass the gate, and times it.
/// Only then are the fastest checked on the held-out inputs, which accept or reject a candidate and
/// influence nothing else.
void race_precisions(Field& field, PrecisionTrials& trials, const PrecisionRaceOptions& options);

}  // namespace ortune
