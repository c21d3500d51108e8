#include <algorithm>

#include "graph/passes/match.h"
#include "graph/passes/passes.h"

namespace ortune {
namespace {

/// From ONNX's `[1, 4 * hidden, inputs]`.
Tensor gate_matrix(const Tensor& weights) {
  const auto gates = static_cast<std::size_t>(weights.shape()[1]);
  const auto inputs = static_cast<std::size_t>(weights.shape()[2]);
  const Tensor matrix(DataType::float32, {weights.shape()[2], weights.shape()[1]});
  const auto to = matrix.mutable_data<float>();
  for (std::size_t i = 0; const float weight : weights.data<float>()) {
    to[(i % inputs * gates) + (i / inputs)] = weight;
    ++i;
  }
  return matrix;
}

bool is_plain_lstm(const Node& node) {
  const auto is_plain = [](const auto& attribute) {
    return attribute.first == "hidden_size" || attribute.first == "direction" ||
           attribute.first == "layout" || attribute.first == "input_forget";
  };
  return std::ranges::all_of(node.attributes, is_plain) &&
         node.text("direction", "forward") == "forward" && node.integer("layout", 0) == 0 &&
         node.integer("input_forget", 0) == 0 && node.input("lengths").empty() &&
         node.input("peepholes").empty() && !node.input("initial_h").empty() &&
         !node.input("initial_c").empty();
}

MatchResult unroll_lstm(Matcher& match, Node& node) {
  if (!node.is("LSTM")) return {};
  Editor& editor = match.editor;
  const std::int64_t hidden = node.integer("hidden_size", 0);
  const auto weights = editor.constant(node.input("weights"), DataType::float32, 3);
  const auto recurrent = editor.constant(node.input("recurrent"), DataType::float32, 3);
  const auto bias = editor.constant(node.input("bias"), DataType::float32);
  if (!is_plain_lstm(node) || hidden < 1 || hidden > INT32_MAX || !weights || !recurrent ||
      weights->shape() != Shape{1, 4 * hidden, weights->shape()[2]} ||
      recurrent->shape() != Shape{1, 4 * hidden, hidden} ||
      (!node.input("bias").empty() && (!bias || bias->shape() != Shape{1, 8 * hidden}))) {
    return MatchResult::miss("it is not a plain forward LSTM in float32 that is given its states");
  }
  const Node lstm = node;
  editor.remove(node);
  const NodeBuilder make{editor, lstm.input()};
  const auto layer = [&](const std::string& input, const Tensor& own, std::size_t half) {
    std::string product = make.add("MatMul", {input, make.constant(gate_matrix(own))});
    if (!bias) return product;
    const auto part = bias->data<float>().subspan(half * 4 * hidden, 4 * hidden);
    return make.add("Add",
                    {product, make.constant(tensor_of(std::vector(part.begin(), part.end())))});
  };
  // The Squeeze fails for a sequence of more than one step.
  Node gates{.op = "Split",
             .inputs = {make.add("Add", {layer(make.along("Squeeze", lstm.input(), 0), *weights, 0),
                                         layer(lstm.input("initial_h"), *recurrent, 1)})},
             .attributes = {{"axis", std::int64_t{2}}}};
  constexpr std::int64_t kCountsOutputs = 18;
  if (editor.document().opset() >= kCountsOutputs) {
    gates.attributes["num_outputs"] = std::int64_t{4};
  }
  for (const char* name : {"/input", "/output", "/forget", "/cell"}) {
    gates.outputs.push_back(editor.unique_name(lstm.input() + name));
  }
  const std::vector<std::string> gate = editor.add(std::move(gates)).outputs;
  const auto gated = [&](std::size_t by, const std::string& value) {
    return make.add("Mul", {make.add("Sigmoid", {gate[by]}), value});
  };
  const std::string cell =
      make.add("Add", {gated(2, lstm.input("initial_c")), gated(0, make.add("Tanh", {gate[3]}))});
  const std::string state = gated(1, make.add("Tanh", {cell}));
  const std::array results{make.along("Unsqueeze", state, 0), state, cell};
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (lstm.output(i).empty()) continue;
    editor.add({.op = "Identity", .inputs = {results.at(i)}, .outputs = {lstm.output(i)}});
  }
  return MatchResult::hit();
}

}  // namespace

FusionReport unroll_lstm_step(Document& document) {
  constexpr std::int64_t kBroadcasts = 7;
  if (document.opset() < kBroadcasts) return {.pattern = "lstm"};
  return try_each_node(document, "lstm", unroll_lstm);
}

}  // namespace ortune
