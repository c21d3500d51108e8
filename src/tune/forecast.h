#pragma once

#include "tune/stages.h"

namespace ortune {

/// The seconds that each of the remaining stages needs, for this model in this much noise.
struct Forecast {
  [[nodiscard]] double total() const { return careful + forms + lossy + settings + final; }

  double careful = 0;
  double forms = 0;
  double lossy = 0;
  double settings = 0;
  double final = 0;
  double proof = 0;  ///< The part of `lossy` that goes into the held-out inputs.
};

/// Call it after open_race().
Forecast forecast(const Field& field, const Choices& choices, const LossyGoal& goal);

/// A round number of seconds, no less than these.
double rounded_budget(double seconds);

}  // namespace ortune
