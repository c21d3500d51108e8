#include "graph/passes/match.h"
#include "graph/passes/passes.h"

namespace ortune {
namespace {

/// The bias that is added just before an input of the node, and for nothing else.
std::optional<Matcher::Biased> own_bias(const Matcher& match, const std::string& input) {
  if (match.editor.sole_consumer(input) == nullptr) return std::nullopt;
  return match.with_vector(match.editor.producer(input), "Add");
}

/// `bias + shift * weights`.
Tensor shifted(const Tensor& bias, const Tensor& shift, const Tensor& weights) {
  std::vector<double> sums = bias.to_doubles();
  for (std::size_t row = 0; row < shift.size(); ++row) {
    const double factor = shift.data<float>()[row];
    const auto values = weights.data<float>().subspan(row * sums.size(), sums.size());
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += factor * values[i];
  }
  std::vector<float> rounded(sums.size());
  for (std::size_t i = 0; i < sums.size(); ++i) rounded[i] = static_cast<float>(sums[i]);
  return tensor_of(rounded);
}

/// A query's weights add up to 1, so the bias comes through whole, and the next layer can add it.
void move_value_bias(Matcher& match, Node& attention) {
  Editor& editor = match.editor;
  const auto shift = own_bias(match, attention.input(2));
  const Node* projection = editor.sole_consumer(attention.output());
  const auto weights = match.weights(projection);
  if (!shift || !weights || weights->shape()[0] != shift->vector.shape()[0]) return;
  Node* sum = editor.sole_consumer(projection->output());
  const auto bias = match.with_vector(sum, "Add");
  if (!bias) return;
  // These values change, so they get new names.
  const std::string context = editor.unique_name(attention.output() + "/unbiased");
  Node changed = attention;
  changed.inputs[2] = shift->value;
  changed.outputs = {context};
  editor.replace(attention, std::move(changed));
  const std::string product =
      editor.add(projection->output() + "/unbiased",
                 {.op = "MatMul", .inputs = {context, projection->input(1)}});
  const std::string total =
      editor.add_constant(bias->name, shifted(bias->vector, shift->vector, *weights));
  editor.replace(*sum, {.op = "Add", .inputs = {product, total}, .name = sum->name});
}

void drop_at(Matcher& match, Node& attention) {
  constexpr std::size_t kInputsBeforePast = 6;
  if (!attention.is("MultiHeadAttention", kMicrosoft) || attention.outputs.size() != 1 ||
      attention.inputs.size() > kInputsBeforePast || match.facts[attention.input(1)].rank() != 3) {
    return;
  }
  // It adds the same to each of a query's scores, which the softmax takes away again.
  if (const auto bias = own_bias(match, attention.input(1))) {
    match.editor.set_input(attention, 1, bias->value);
  }
  move_value_bias(match, attention);
}

}  // namespace

void drop_attention_biases(Document& document) { for_each_node(document, drop_at); }

}  // namespace ortune
