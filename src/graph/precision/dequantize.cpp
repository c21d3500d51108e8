#include "graph/precision/dequantize.h"

#include "graph/editor.h"

namespace ortune {
namespace {

/// Nothing unless all three are constants that fit each other. The zero point may be left out.
std::optional<Tensor> float_weights(const Editor& editor, const std::string& values_name,
                                    const std::string& scales_name, const std::string& zeros_name) {
  const auto values = editor.constant(values_name);
  const auto scales = editor.constant(scales_name);
  const auto zeros = zeros_name.empty() ? scalar_of(0.0F) : editor.constant(zeros_name);
  if (!values || !scales || !zeros || values->shape().size() != 2 ||
      scales->type() != DataType::float32) {
    return std::nullopt;
  }
  const auto fits = [&](const Tensor& each) {
    return each.size() == 1 || each.shape() == Shape{values->shape()[1]};
  };
  if (!fits(*scales) || !fits(*zeros)) return std::nullopt;
  const std::vector<double> steps = values->to_doubles();
  const std::vector<double> zero = zeros->to_doubles();
  const auto scale = scales->data<float>();
  std::vector<float> weights(steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    weights[i] = static_cast<float>(steps[i] - zero[i % zero.size()]) * scale[i % scale.size()];
  }
  return tensor_of(weights, values->shape());
}

/// The input of a commutative node that is not `known`; empty if `known` is none of them.
std::string other_input(const Node& node, const std::string& known) {
  if (node.input(0) == known) return node.input(1);
  return node.input(1) == known ? node.input(0) : "";
}

/// Mul(Cast(MatMulInteger(x, w)), Mul(x's scale, w's scale)), with x from DynamicQuantizeLinear.
void undo_integer_product(Editor& editor, const Node& product) {
  const Node* quantise = editor.producer(product.input(0), "DynamicQuantizeLinear");
  const Node* cast = editor.sole_consumer(product.output());
  if (quantise == nullptr || product.input(2) != quantise->output(2) || cast == nullptr ||
      !cast->is("Cast")) {
    return;
  }
  Node* rescale = editor.sole_consumer(cast->output());
  if (rescale == nullptr || !rescale->is("Mul")) return;
  const Node* scales = editor.producer(other_input(*rescale, cast->output()), "Mul");
  if (scales == nullptr) return;
  if (const auto weights = float_weights(
          editor, product.input(1), other_input(*scales, quantise->output(1)), product.input(3))) {
    editor.replace(*rescale, {.op = "MatMul",
                              .inputs = {quantise->input(0),
                                         editor.add_constant(product.input(1), *weights)}});
  }
}

/// The same once ONNX Runtime's optimiser has fused it.
void undo_fused_product(Editor& editor, Node& fused) {
  const auto weights = float_weights(editor, fused.input(1), fused.input(2), fused.input(3));
  if (!weights) return;
  Node product{.op = "MatMul",
               .inputs = {fused.input(0), editor.add_constant(fused.input(1), *weights)}};
  if (!fused.input(4).empty()) {
    product = {.op = "Add", .inputs = {editor.add(fused.output(), product), fused.input(4)}};
  }
  editor.replace(fused, std::move(product));
}

}  // namespace

void dequantize(Document& document, const Json& /*parameters*/, const Evaluator& /*evaluate*/) {
  edit(document, [](Editor& editor) {
    for (Node* node : editor.nodes()) {
      if (node->is("MatMulInteger")) undo_integer_product(editor, *node);
      if (node->is("DynamicQuantizeMatMul", kMicrosoft)) undo_fused_product(editor, *node);
    }
  });
}

}  // namespace ortune
