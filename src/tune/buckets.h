#pragma once

// Sessions of fixed shapes, called buckets.

#include "tune/tuning.h"

namespace ortune {

/// Whether they could be faster on the candidate's provider.
bool may_use_buckets(const Tuning& tuning, const Candidate& candidate);

/// Whether its provider is fast only with them, so that they are the first thing to try.
bool needs_buckets(const Tuning& tuning, const Candidate& candidate);

/// The candidate's settings, with the buckets that suit its batches of the timed items.
Settings with_buckets(const Tuning& tuning, const Candidate& candidate);

}  // namespace ortune
