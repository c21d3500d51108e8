#pragma once

#include <optional>
#include <vector>

#include "graph/shapes/facts.h"

namespace ortune {

/// The longest list whose elements are followed.
inline constexpr std::size_t kMostElements = 16;

/// A node with what is known of its inputs.
struct Inference {
  [[nodiscard]] const Fact& input(std::size_t index = 0) const { return facts[node.input(index)]; }
  /// The elements of a list, with symbols for those that are not known.
  [[nodiscard]] std::optional<Sizes> list(std::size_t index) const;

  const Node& node;
  const Facts& facts;
  Symbols& symbols;
};

/// What follows for the node's first outputs; nothing for an operator that has no rule.
std::vector<Fact> infer(const Inference& at);
/// The part of that for convolutions, poolings and padding; nothing for other operators.
std::optional<Fact> infer_layer(const Inference& at);
/// The part of that for operators that only move elements about.
std::vector<Fact> infer_movement(const Inference& at);

Sizes any_shape(Symbols& symbols, std::size_t rank);
Sizes broadcast(Symbols& symbols, Sizes a, Sizes b);

}  // namespace ortune
