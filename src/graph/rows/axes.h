#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "graph/shapes/rules.h"

namespace ortune {

/// The label of an axis that an operator works across, or that it makes.
inline constexpr int kMixed = -1;

/// A label for each axis of a value, as in an einsum.
using Labels = std::vector<int>;

/// The axes along which a node works in parallel: position `i` of an output's axis is computed from
/// position `i` of each input's axis with the same label, and in the same way for every `i`.
struct Axes {
  /// An input or output that is not listed has no such axis.
  std::vector<Labels> inputs;
  std::vector<Labels> outputs;
  bool broadcasts = false;  ///< An input's axis of size 1 stands for every position.
  /// An input that is a shape to broadcast to. Its labels are those of its elements.
  std::optional<std::size_t> target;
  /// An input with a size for each axis. Only `changes` are not simply the sizes that they had.
  std::optional<std::size_t> sizes;
  Sizes changes;
};

/// Nothing for an operator that has no rule, or if too little is known of its inputs.
std::optional<Axes> axes_of(const Inference& at, const Editor& editor);

}  // namespace ortune
