// Takes apart ONNX Runtime's fused operators that hold a sum, so that the sum can go into a GEMM or
// a Norm.

#include "graph/kernels/kernels.h"

namespace ortune {
namespace {

void unfuse_activation(Editor& editor, Node& node) {
  const NodeBuilder make{editor, node.output()};
  editor.replace(node, {.op = node.op == "BiasGelu" ? "Gelu" : node.op,
                        .domain = kMicrosoft,
                        .inputs = {make.add("Add", {node.input(), node.input("input_bias")})}});
}

void unfuse_norm(Editor& editor, Node& node, bool rms) {
  constexpr std::size_t kSum = 3;
  if (editor.is_needed(node.output(1)) || editor.is_needed(node.output(2))) return;
  const NodeBuilder make{editor, node.output()};
  const Node old = node;
  const std::string& bias = old.input("input_bias");
  const std::string sum =
      old.output(kSum).empty() ? editor.unique_name(old.output() + "/sum") : old.output(kSum);
  Node norm{.op = rms ? "SimplifiedLayerNormalization" : "LayerNormalization",
            .inputs = {sum, old.input("scale")},
            .outputs = {old.output()},
            .attributes = {{"epsilon", old.real("epsilon", 1e-12F)}}};
  if (!rms && !old.input("shift").empty()) norm.inputs.push_back(old.input("shift"));
  editor.replace(node, std::move(norm));
  editor.add({.op = "Add",
              .inputs = {bias.empty() ? old.input() : make.add("Add", {old.input(), bias}),
                         old.input("residual")},
              .outputs = {sum}});
}

}  // namespace

void unfuse_sums(Editor& editor) {
  for (Node* node : editor.nodes()) {
    if (node->domain != kMicrosoft) continue;
    if (node->op == "SkipLayerNormalization" || node->op == "SkipSimplifiedLayerNormalization") {
      unfuse_norm(editor, *node, node->op != "SkipLayerNormalization");
    } else if ((node->op == "BiasGelu" || node->op == "FastGelu") &&
               !node->input("input_bias").empty()) {
      unfuse_activation(editor, *node);
    }
  }
}

}  // namespace ortune
