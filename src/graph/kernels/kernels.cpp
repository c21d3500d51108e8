#include "graph/kernels/kernels.h"

#include <algorithm>

#include "graph/passes/passes.h"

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
  Attributes defaults;
  fused::Attributes().for_each([&](const char* name, auto value) { defaults[name] = value; });
  attributes.for_each([&]<class T>(const char* name, T value) {
    if (value != std::get<T>(defaults.at(name))) node.attributes[name] = value;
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
                                      const Evaluator& evaluate) {
  // The operators check the shapes that they are given, and take empty ones.
  const Premise premise = std::max(premise_of(parameters), Premise::nothing_empty);
  std::vector<FusionReport> reports;
  const auto note = [&](const FusionReport& report) { add_report(reports, report); };
  pointwise_as_products(document);
  edit(document, [&](Editor& editor) {
    unfuse_sums(editor);
    editor.tidy();
    note(take_attention(editor, premise, evaluate, parameters.at("panel")));
    editor.tidy();
    std::ranges::for_each(take_gemms(editor, premise, parameters.at("panel")), note);
    editor.tidy();
    note(take_norms(editor, premise));
    editor.tidy();
    for (Node* node : editor.nodes()) merge_quantise(editor, *node);
    editor.tidy();
    if (editor.outer() != nullptr) return;
    if (parameters.contains("mask") && !parameters.contains("reads_padding")) {
      note(pack_sequences(editor, parameters, evaluate));
    }
    editor.tidy();
    note(take_convolutions(editor, parameters.at("panel"), nullptr));
  });
  return reports;
}

}  // namespace ortune
