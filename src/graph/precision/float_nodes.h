#pragma once

#include <cstddef>
#include <vector>

#include "graph/editor.h"

namespace ortune {

/// A node that works on float32, and could as well on float16.
struct FloatNode {
  Node* node;
  // The positions of the values that have that type. The others are indices, shapes and the like.
  std::vector<std::size_t> inputs;
  std::vector<std::size_t> outputs;
  bool only_moves = false;  ///< It copies elements, and computes none.
};

/// Those of one scope, in order. A node whose type cannot be told is left out.
std::vector<FloatNode> find_float_nodes(const Editor& editor);

}  // namespace ortune
