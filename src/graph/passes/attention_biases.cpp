#include <algorithm>
#include <cmath>

#include "graph/passes/match.h"
#include "graph/passes/passes.h"

namespace ortune {
namespace {

/// Nodes that move a value's rows about, in their order. A bias may come before or after them.
using Moves = std::vector<const Node*>;

std::string moved(Editor& editor, const Moves& moves, std::string value) {
  for (const Node* step : moves) {
    Node again{.op = step->op, .inputs = step->inputs, .attributes = step->attributes};
    again.inputs[0] = value;
    value = editor.add(step->output() + "/unbiased", std::move(again));
  }
  return value;
}

struct OwnBias : Matcher::Biased {
  Moves moves;
};

/// The bias that is added before an input of the node, and for nothing else.
std::optional<OwnBias> own_bias(const Matcher& match, std::string input) {
  const std::int64_t width = match.facts[input].width();
  Moves moves;
  while (match.editor.sole_consumer(input) != nullptr) {
    const Node* node = match.editor.producer(input);
    if (const auto bias = match.with_vector(node, "Add")) {
      return match.facts[input].width() == width ? std::optional(OwnBias{*bias, moves})
                                                 : std::nullopt;
    }
    if (node == nullptr || !node->is_any({"Expand", "Reshape"})) break;
    if (node->is("Expand") &&
        (match.facts[input].width() != width || match.facts[node->input()].width() != width)) {
      break;
    }
    moves.insert(moves.begin(), node);
    input = node->input();
  }
  return std::nullopt;
}

/// `bias + shift * weights`.
Tensor shifted(const Tensor& bias, const Tensor& shift, const Tensor& weights) {
  std::vector<double> sums = bias.to_doubles();
  for (std::size_t row = 0; row < shift.size(); ++row) {
    const double factor = shift.data<float>()[row];
    const auto values = weights.data<float>().subspan(row * sums.size(), sums.size());
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += factor * values[i];
  }
  return tensor_of(std::vector<float>(sums.begin(), sums.end()));
}

/// With no keys the context is zeros, so there it must cancel the bias that is added later.
std::string cancelling(const Matcher& match, const std::string& context, const std::string& values,
                       const OwnBias& bias) {
  const NodeBuilder make{match.editor, context};
  const std::string length = make.add("Gather", {make.add("Shape", {values}), make.list({1})});
  return make.add("Where", {make.add("Equal", {length, make.list({0})}),
                            make.add("Neg", {bias.name}), context});
}

bool may_lack_keys(const Facts& facts, const Node& attention) {
  const auto& queries = facts[attention.input("query")].shape;
  const auto& keys = facts[attention.input("key")].shape;
  if (!queries || !keys || queries->size() != keys->size()) return true;
  const Size& length = (*keys)[1];
  return length != (*queries)[1] && (!length.is_known() || length.is(0));
}

/// Softmax weights add up to 1, so the value bias can be folded into the output projection's.
void move_value_bias(Matcher& match, Node& attention) {
  Editor& editor = match.editor;
  const auto shift = own_bias(match, attention.input("value"));
  Moves after;
  const Node* projection = editor.sole_consumer(attention.output());
  for (; projection != nullptr && projection->is("Reshape");
       projection = editor.sole_consumer(projection->output())) {
    after.push_back(projection);
  }
  const auto weights = match.weights(projection);
  if (!shift || !weights || weights->shape()[0] != shift->vector.shape()[0]) return;
  Node* sum = editor.sole_consumer(projection->output());
  const auto bias = match.with_vector(sum, "Add");
  if (!bias) return;
  // These values change, so they get new names.
  const bool lacks_keys = may_lack_keys(match.facts, attention);
  std::string context = editor.unique_name(attention.output() + "/unbiased");
  Node changed = attention;
  changed.inputs[attention.position("value")] = moved(editor, shift->moves, shift->value);
  changed.outputs = {context};
  editor.replace(attention, std::move(changed));
  if (lacks_keys) context = cancelling(match, context, attention.input("value"), *shift);
  const std::string product =
      editor.add(projection->output() + "/unbiased",
                 {.op = "MatMul", .inputs = {moved(editor, after, context), projection->input(1)}});
  const std::string total =
      editor.add_constant(bias->name, shifted(bias->vector, shift->vector, *weights));
  editor.replace(*sum, {.op = "Add", .inputs = {product, total}, .name = sum->name});
}

void drop_at(Matcher& match, Node& attention) {
  if (!attention.is("MultiHeadAttention", kMicrosoft) || attention.outputs.size() != 1 ||
      attention.inputs.size() > attention.position("past") ||
      match.facts[attention.input("key")].rank() != 3) {
    return;
  }
  const auto bias = own_bias(match, attention.input("key"));
  move_value_bias(match, attention);
  // The key bias adds the same amount to all scores of a query, which softmax cancels.
  if (bias && std::ranges::all_of(bias->vector.data<float>(),
                                  [](float each) { return std::isfinite(each); })) {
    match.editor.set_input(attention, attention.position("key"),
                           moved(match.editor, bias->moves, bias->value));
  }
}

}  // namespace

void drop_attention_biases(Document& document) { for_each_node(document, drop_at); }

}  // namespace ortune
