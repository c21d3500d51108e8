#pragma once

#include "base/epilogue.h"
#include "graph/passes/match.h"

namespace ortune {

struct Activated {
  fused::Activation kind = fused::Activation::none;
  float slope = 0;
  Node* last = nullptr;  ///< Gives the result.
};

/// The activation function that is all that becomes of `value`. Exporters spell each in many ways,
/// so the nodes are recognised by the function that they compute.
std::optional<Activated> activation_after(const Matcher& match, const std::string& value);

}  // namespace ortune
