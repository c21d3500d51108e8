#include "graph/kernels/kernels.h"

#include <algorithm>

namespace ortune {

Node fused_node(Editor& editor, const fused::Signature& op, Operands inputs, Operands outputs,
                fused::Attributes attributes) {
  Node node{.op = op.name, .domain = kKernelDomain};
  node.inputs.resize(op.inputs.size());
  node.outputs.resize(op.outputs.size());
  for (auto& [name, value] : inputs) node.inputs[op.input(name)] = std::move(value);
  for (auto& [name, value] : outputs) node.outputs[op.output(name)] = std::move(value);
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i].empty()) {
      node.inputs[i] = editor.add_constant("none", Tensor(op.inputs[i].type, {0}));
    }
  }
  for (std::string& output : node.outputs) {
    if (output.empty()) output = editor.unique_name(node.input() + "/" + node.op);
  }
  attributes.for_each([&](const char* name, auto value) {
    if (value != 0) node.attributes[name] = value;
  });
  return node;
}

bool skips_padding(const GraphInfo& graph) {
  return graph.operators.contains(std::string(kKernelDomain) + "::" + fused::kPack.name);
}

Premise premise_of(const Json& parameters) {
  return parameters.contains("mask") ? Premise::texts : Premise::none;
}

std::vector<FusionReport> use_kernels(Document& document, const Json& parameters,
                                      const Evaluator& /*evaluate*/) {
  std::vector<FusionReport> reports{
      {.pattern = "attention"}, {.pattern = "linear"}, {.pattern = "norm"}};
  edit(document, [&](Editor& editor) {
    // The operators check the shapes that they are given, and take empty ones.
    Matcher match(editor, std::max(premise_of(parameters), Premise::nothing_empty));
    for (std::size_t i = 0; const auto step : {take_attention, take_linear, take_norm}) {
      try_each_node(editor, reports[i++], [&](Node& node) { return step(match, node); });
      editor.tidy();
    }
    for (Node* node : editor.nodes()) merge_quantise(editor, *node);
    editor.tidy();
    if (editor.outer() == nullptr && parameters.contains("mask")) {
      reports.push_back(pack_sequences(match, parameters));
    }
  });
  return reports;
}

}  // namespace ortune
