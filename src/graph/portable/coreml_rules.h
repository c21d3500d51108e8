#pragma once

// Which nodes ONNX Runtime gives to CoreML, as an ML Program.

#include <set>
#include <string>

#include "graph/passes/match.h"

namespace ortune {

/// Judges the nodes of one scope as they will be once the inputs' dimensions are fixed. ONNX
/// Runtime then computes whatever follows from sizes, before any provider sees the graph.
class CoreMlRules {
 public:
  explicit CoreMlRules(const Matcher& of);

  /// Whether it will be a constant. An operand that is left out counts as one.
  [[nodiscard]] bool is_fixed(const std::string& value) const {
    return value.empty() || fixed_.contains(value) || match.editor.constant(value);
  }
  /// Why the node would stay on the CPU; empty if it would not.
  [[nodiscard]] std::string objection(const Node& node) const;
  /// The part of that which holds for any operator.
  [[nodiscard]] std::string_view objection_to_shapes(const Node& node) const;
  /// Whether the operator does no arithmetic. A partition of only such nodes goes back to the CPU.
  [[nodiscard]] static bool is_trivial(const Node& node);

  const Matcher& match;

 private:
  std::set<std::string> fixed_;
};

}  // namespace ortune
