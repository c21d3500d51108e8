#pragma once

#include <span>

#include "ortune/embedder.h"

namespace ortune {

/// Reduces `tokens`, which holds whole vectors of `vector.size()` values and no padding.
/// With no tokens the result is zero.
void pool(Pooling pooling, std::span<const float> tokens, std::span<float> vector);

double length_of(std::span<const float> vector);

/// Scales to length 1. A zero vector stays zero.
void normalize(std::span<float> vector);

}  // namespace ortune
