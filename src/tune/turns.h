#pragma once

// How much work a candidate gets in a round. Work is counted as in Survey::sizes.

#include "tune/tuning.h"

namespace ortune {

/// After each turn, the race waits about this long for the runtime's threads to stop spinning.
inline constexpr double kPause = 0.05;

/// One batch on each stream. No turn has less.
double least_work(const Tuning& tuning, const Settings& settings);

/// The least work on which these settings run as in a long job: full batches on every stream.
double filling_work(const Tuning& tuning, const Settings& settings);

/// The work of a turn for a candidate of this pace: that, or more while it is cheap.
double usual_work(const Tuning& tuning, const Settings& settings, double pace);

/// No turn is planned to take longer than this.
double longest_turn(const Tuning& tuning);

/// A turn of about `work`, in whole batches, from the item `first` on.
Turn turn_for(const Tuning& tuning, const Settings& settings, double work, std::size_t first);

}  // namespace ortune
