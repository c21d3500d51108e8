#include "graph/precision/float_nodes.h"

#include <algorithm>
#include <set>

#include "base/strings.h"
#include "graph/ops/operator.h"
#include "graph/shapes/facts.h"

namespace ortune {
namespace {

FloatNode float_operands(Node& node, const ops::Operator& op) {
  FloatNode use{&node, {}, {}, op.is(ops::kMoves)};
  std::set<std::size_t> inputs;
  std::set<std::size_t> outputs{0};
  for (const std::string& name : split(op.float16, ' ')) {
    if (const auto position = op.find_input(name)) inputs.insert(*position);
    if (const auto position = ops::position_in(op.outputs, name)) outputs.insert(*position);
  }
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (!node.inputs[i].empty() && (op.float16 == ops::kAll || inputs.contains(i)))
      use.inputs.push_back(i);
  }
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    if (!node.outputs[i].empty() && (use.only_moves || outputs.contains(i)))
      use.outputs.push_back(i);
  }
  return use;
}

bool needs_float32(const Editor& editor, const Node& node) {
  if (node.is("BatchNormalization")) return node.outputs.size() > 1;  // It is being trained.
  const Node* next = editor.sole_consumer(node.output());
  return next != nullptr && next->is("Sqrt");  // It gives a variance.
}

}  // namespace

std::vector<FloatNode> find_float_nodes(const Editor& editor) {
  const Facts facts(editor);
  std::set<std::string> floats;  // For operators that Facts does not know.
  std::vector<FloatNode> found;
  for (Node* node : editor.nodes()) {
    const ops::Operator& op = ops::of(*node);
    if (op.float16.empty()) continue;
    FloatNode use = float_operands(*node, op);
    const bool is_float = std::ranges::any_of(use.inputs, [&](std::size_t index) {
      const std::string& name = node->inputs[index];
      return facts[name].type == DataType::float32 || floats.contains(name);
    });
    if (!is_float) continue;
    for (const std::size_t index : use.outputs) floats.insert(node->outputs[index]);
    if (!needs_float32(editor, *node)) found.push_back(std::move(use));
  }
  return found;
}

}  // namespace ortune
