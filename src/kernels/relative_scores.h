#pragma once

// The scores that a Conformer's attention gives to the distance from a query to a key.

#include "kernels/kernels.h"

namespace ortune::kernels {

/// One head's part of RelativeAttention's operands.
struct Distances {
  /// Row `keys - 1 - query + key` is for that query and key.
  Rows positions;
  const float* content_bias = nullptr;
  const float* position_bias = nullptr;
};

/// The same work as plain attention, with the scores of the distances in its bias. It lies in this
/// thread's Scratch::inputs. `work` must have no norms, rotation, window or slope.
Head with_distances(const Head& work, const Distances& distances, const KernelSet& kernels);

}  // namespace ortune::kernels
