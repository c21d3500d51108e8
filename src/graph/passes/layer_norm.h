#pragma once

#include "graph/passes/match.h"

namespace ortune {

/// `x`, if `root` is `sqrt(mean(x^2) + epsilon)` over the last axis, and that epsilon.
std::optional<Matcher::Scaled> root_mean_square(const Matcher& match, const Node* root);

}  // namespace ortune
