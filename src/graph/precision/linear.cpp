#include "graph/precision/linear.h"

#include <algorithm>
#include <functional>

#include "graph/ops/operator.h"

namespace ortune {
namespace {

constexpr std::size_t kLeastSide = 16;

bool is_plain_product(const Node& node) {
  return node.is("MatMul") ||
         (node.is("Gemm") && node.integer("transA", 0) == 0 && node.real("beta", 1) == 1);
}

/// Which input of `user` is added to `value` before anything else happens to it.
std::optional<std::size_t> bias_input(const Node& user, const std::string& value) {
  if (user.is("Add")) return user.input(0) == value ? 1 : 0;
  return ops::of(user).find_input("input_bias");
}

}  // namespace

Tensor Linear::matrix() const {
  const bool transposed = node->integer("transB", 0) != 0;
  const float factor = node->real("alpha", 1);
  if (!transposed && factor == 1) return weights;
  Tensor result(DataType::float32,
                {static_cast<std::int64_t>(inputs), static_cast<std::int64_t>(outputs)});
  const auto from = weights.data<float>();
  const auto to = result.mutable_data<float>();
  for (std::size_t i = 0; i < inputs; ++i) {
    for (std::size_t j = 0; j < outputs; ++j) {
      to[(i * outputs) + j] = factor * from[transposed ? (j * inputs) + i : (i * outputs) + j];
    }
  }
  return result;
}

std::vector<Linear> find_linears(const Editor& editor, std::size_t least_weights) {
  std::vector<Linear> layers;
  for (Node* node : editor.nodes()) {
    if (!is_plain_product(*node) || editor.constant(node->input())) continue;
    const auto weights = editor.constant(node->input("weights"), DataType::float32, 2);
    if (!weights) continue;
    const std::size_t rows = node->integer("transB", 0) == 0 ? 0 : 1;
    const Linear layer{node, node->output(), *weights,
                       static_cast<std::size_t>(weights->shape()[rows]),
                       static_cast<std::size_t>(weights->shape()[1 - rows])};
    if (std::min(layer.inputs, layer.outputs) >= kLeastSide && weights->size() >= least_weights) {
      layers.push_back(layer);
    }
  }
  return layers;
}

void replace_linear(Editor& editor, const Linear& layer, const std::string& product) {
  editor.replace(*layer.node, layer.bias().empty()
                                  ? Node{.op = "Identity", .inputs = {product}}
                                  : Node{.op = "Add", .inputs = {product, layer.bias()}});
}

bool shift_bias(Editor& editor, const Linear& layer, std::span<const float> offsets) {
  Node* owner = layer.bias().empty() ? editor.sole_consumer(layer.name) : layer.node;
  if (owner == nullptr) return false;
  const auto index = owner == layer.node ? owner->position("bias") : bias_input(*owner, layer.name);
  const auto bias = index ? editor.constant(owner->input(*index), DataType::float32) : std::nullopt;
  if (!index || !bias || bias->shape().empty() || bias->size() != offsets.size() ||
      bias->shape().back() != std::ssize(offsets)) {
    return false;
  }
  std::vector<float> shifted(offsets.size());
  std::ranges::transform(bias->data<float>(), offsets, shifted.begin(), std::plus{});
  editor.set_input(*owner, *index,
                   editor.add_constant(layer.name + "_bias", tensor_of(shifted, bias->shape())));
  return true;
}

}  // namespace ortune
