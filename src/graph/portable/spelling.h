#pragma once

// Writing one operator as several others.

#include <functional>
#include <string>

#include "graph/passes/match.h"

namespace ortune {

/// Builds what takes the place of one node. The document's opset must be 13 or newer.
struct Spelling : NodeBuilder {
  Spelling(Matcher& scope, const Node& of)
      : NodeBuilder{scope.editor, of.output()},
        match(scope),
        node(of),
        type(scope.facts[of.input()].type) {}

  /// A scalar; by default, of the type of the node's first input.
  [[nodiscard]] std::string number(double value, DataType of = DataType::undefined) const;
  [[nodiscard]] std::string cast(const std::string& value, DataType to) const {
    return add(cast_node(value, to));
  }
  [[nodiscard]] std::string times(const std::string& value, double factor) const {
    return factor == 1 ? value : add("Mul", {value, number(factor)});
  }
  /// With its last two axes swapped.
  [[nodiscard]] std::string transposed(const std::string& value, std::int64_t rank) const;
  /// 0, 1, ... for each position along an axis.
  [[nodiscard]] std::string positions(const std::string& value, std::int64_t axis) const;
  /// Gives the node's output with this index a new producer, once the node is gone.
  void also(std::size_t output, const std::string& value) const {
    further.emplace_back(node.output(output), value);
  }

  Matcher& match;
  const Node& node;
  DataType type;
  mutable std::vector<std::pair<std::string, std::string>> further;
};

/// Returns the value that equals the node's first output; empty if the node has to stay.
using Speller = std::string (*)(const Spelling& make);

/// Returns whether the node was replaced. One whose type is not known stays.
bool respell(Matcher& match, Node& node, Speller speller);

/// Calls `round` for each scope until it changes nothing, each time with fresh facts.
void until_settled(Document& document, const std::function<bool(Matcher&)>& round);

/// For RMSNormalization and ONNX Runtime's older name for it.
std::string spell_rms_norm(const Spelling& make);

}  // namespace ortune
