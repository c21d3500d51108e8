#pragma once

#include <span>

#include "ortune/embedder.h"

namespace ortune {

/// Reduces `tokens`, which holds whole vectors of `vector.size()` values and no padding.
/// With no tokens the result is zero.
void pool(Pooling pooling, std::span<const float> tokens, std::span<float> vector);

/// From the name that sentence-transformers gives it. Throws Error (`unsupported`) for others.
Pooling pooling_named(const std::string& name);

double length_of(std::span<const float> vector);

/// Scales to length 1. A zero vector stays zero.
void normalize(std::span<float> vector);

}  // namespace ortune
