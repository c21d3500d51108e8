#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graph/editor.h"

namespace ortune {

/// A node that is to compute on integers.
struct IntegerNode {
  /// Where the result is rounded: after the activation.
  [[nodiscard]] const std::string& result() const {
    return (activation != nullptr ? activation : node)->output();
  }

  Node* node;
  std::vector<std::string> inputs;  ///< Those that are not weights; they come first.
  /// A Relu or Clip after it, which the quantisation range makes redundant. May be null.
  Node* activation = nullptr;
};

/// In order, the convolutions that `wanted` picks and the Add, Concat and pools between them.
std::vector<IntegerNode> find_integer_nodes(const Editor& editor,
                                            const std::function<bool(Node&)>& wanted);

}  // namespace ortune
