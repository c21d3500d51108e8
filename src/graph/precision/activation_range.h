#pragma once

#include <span>

#include "graph/precision/activations.h"

namespace ortune {

/// Each span has an entry for each of the value's channels.
struct RangeRequest {
  const Activations& seen;
  std::span<const float> scales;        ///< What equalisation divides it by.
  std::span<const double> sensitivity;  ///< What a unit of squared error costs, before that.
  /// Where the value is only added to another and then rectified, the other. What is more negative
  /// than that can make up for comes to 0 whether it is clipped or not.
  const Activations* addend = nullptr;
  bool symmetric = false;
};

struct ActivationRange {
  double low = 0;
  double high = 0;
  double error = 0;  ///< The cost of rounding and clipping to it, for each position.
};

/// The range for which those two cost least together.
ActivationRange choose_range(const RangeRequest& request);

}  // namespace ortune
