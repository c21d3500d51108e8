#include "graph/precision/integer_nodes.h"

#include <algorithm>
#include <set>

#include "graph/ops/operator.h"

namespace ortune {
namespace {

/// Whether it is a Relu, or a Clip from 0 to a constant, such as ReLU6.
bool is_rectifier(const Editor& editor, const Node& node) {
  if (!node.is("Clip")) return node.is("Relu");
  const auto bound = [&](std::string_view name) {
    const std::optional<Tensor> value = editor.constant(node.input(name));
    return value && value->size() == 1 ? value->to_doubles()[0] : -1;
  };
  return bound("min") == 0 && bound("max") > 0;
}

bool has_integer_form(const Node& node) {
  // ONNX Runtime's integer AveragePool knows no dilations.
  if (node.is("AveragePool")) return !node.attributes.contains("dilations");
  return node.outputs.size() == 1 && ops::of(node).is(ops::kHasInt8Form);
}

}  // namespace

std::vector<IntegerNode> find_integer_nodes(const Editor& editor,
                                            const std::function<bool(Node&)>& wanted) {
  std::set<const Node*> layers;
  std::set<std::string> layer_inputs;
  for (Node* node : editor.nodes()) {
    if (!node->is("Conv") || !wanted(*node)) continue;
    layers.insert(node);
    layer_inputs.insert(node->input());
  }
  std::set<std::string> results;
  const auto is_result = [&](const std::string& name) { return results.contains(name); };
  const auto is_rounded = [&](const std::string& name) {
    return is_result(name) || layer_inputs.contains(name);
  };
  std::vector<IntegerNode> found;
  for (Node* node : editor.nodes()) {
    if (layers.contains(node)) {
      found.push_back({node, {node->input()}});
    } else if (has_integer_form(*node) && std::ranges::all_of(node->inputs, is_rounded) &&
               std::ranges::any_of(node->inputs, is_result)) {
      found.push_back({node, node->inputs});
    } else {
      continue;
    }
    Node* next = editor.sole_consumer(node->output());
    if (next != nullptr && !node->is("MaxPool") && is_rectifier(editor, *next)) {
      found.back().activation = next;
    }
    results.insert(found.back().result());
  }
  return found;
}

}  // namespace ortune
