#pragma once

#include <span>

#include "graph/precision/activations.h"

namespace ortune {

/// Each span has an entry for each of the value's channels.
struct RangeRequest {
  const Activations& seen;
  std::span<const float> scales;        ///< What equalisation divides it by.
  std::span<const double> sensitivity;  ///< What a unit of squared error costs, before that.
  /// The other term, if the value only goes into an Add and then a ReLU. Values below minus that
  /// term's maximum give 0 anyway, so clipping them is free.
  const Activations* addend = nullptr;
  bool symmetric = false;
};

struct ActivationRange {
  double low = 0;
  double high = 0;
  double error = 0;  ///< The cost of rounding and clipping to it, for each position.
};

/// The range with the least total rounding and clipping error.
ActivationRange choose_range(const RangeRequest& request);

}  // namespace ortune
