#include <algorithm>

#include "graph/passes/match.h"
#include "graph/precision/precision.h"

namespace ortune {
namespace {

/// Nothing unless all three are constants that fit each other. The zero point may be left out.
std::optional<Tensor> float_weights(const Editor& editor, const std::string& values_name,
                                    const std::string& scales_name, const std::string& zeros_name) {
  const auto values = editor.constant(values_name);
  const auto scales = editor.constant(scales_name, DataType::float32);
  const auto zeros = zeros_name.empty() ? scalar_of(0.0F) : editor.constant(zeros_name);
  if (!values || !scales || !zeros || values->shape().size() != 2) return std::nullopt;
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

/// Mul(Cast(MatMulInteger(x, w)), Mul(x's scale, w's scale)), with x from DynamicQuantizeLinear.
void undo_integer_product(Editor& editor, const Node& product) {
  const Node* quantise = editor.producer(product.input(0), "DynamicQuantizeLinear");
  const Node* cast = editor.sole_consumer(product.output());
  if (quantise == nullptr || product.input("input_zero_point") != quantise->output(2) ||
      cast == nullptr || !cast->is("Cast")) {
    return;
  }
  Node* rescale = editor.sole_consumer(cast->output());
  if (rescale == nullptr || !rescale->is("Mul")) return;
  const Node* scales = editor.producer(other_input(*rescale, cast->output()), "Mul");
  if (scales == nullptr || std::ranges::count(scales->inputs, quantise->output(1)) == 0) return;
  if (const auto weights =
          float_weights(editor, product.input("weights"), other_input(*scales, quantise->output(1)),
                        product.input("weights_zero_point"))) {
    editor.replace(*rescale, {.op = "MatMul",
                              .inputs = {quantise->input(0),
                                         editor.add_constant(product.input("weights"), *weights)}});
  }
}

/// The same once ONNX Runtime's optimiser has fused it.
void undo_fused_product(Editor& editor, Node& fused) {
  const auto weights = float_weights(editor, fused.input("weights"), fused.input("weights_scale"),
                                     fused.input("weights_zero_point"));
  if (!weights) return;
  Node product{.op = "MatMul",
               .inputs = {fused.input(0), editor.add_constant(fused.input("weights"), *weights)}};
  if (!fused.input("bias").empty()) {
    product = {.op = "Add", .inputs = {editor.add(fused.output(), product), fused.input("bias")}};
  }
  editor.replace(fused, std::move(product));
}

}  // namespace

void dequantize(Document& document) {
  edit(document, [](Editor& editor) {
    for (Node* node : editor.nodes()) {
      if (node->is("MatMulInteger")) undo_integer_product(editor, *node);
      if (node->is("DynamicQuantizeMatMul", kMicrosoft)) undo_fused_product(editor, *node);
    }
  });
}

}  // namespace ortune
