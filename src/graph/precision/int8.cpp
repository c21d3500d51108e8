#include "graph/precision/int8.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "graph/integer_operators.h"
#include "graph/precision/int8_layer.h"
#include "graph/precision/linear.h"

namespace ortune {
namespace {

constexpr const char* kSmoothed = "_smoothed";

/// Builds the product of one layer out of operators that stock ONNX Runtime has.
class Product {
 public:
  Product(Editor& editor, const Linear& layer, const Int8Layer& numbers)
      : editor_(editor), layer_(layer), numbers_(numbers) {}

  std::string build() {
    std::string input = layer_.node->input(0);
    if (!numbers_.smoothing.empty()) {
      std::vector<float> inverse = numbers_.smoothing;
      for (float& factor : inverse) factor = 1 / factor;
      input = editor_.add(layer_.name + kSmoothed,
                          {.op = "Mul", .inputs = {input, constant(tensor_of(inverse))}});
    }
    const std::string scales = token_scales(input);
    const std::string zero = constant(scalar_of(static_cast<std::uint8_t>(numbers_.zero_point)));
    const Int8Weights weights = quantise_weights(layer_.matrix(), numbers_);
    return add({.op = "MatMulIntegerToFloat",
                .domain = kMicrosoft,
                .inputs = {quantised(input, scales, zero), constant(weights.values), scales,
                           constant(tensor_of(weights.scales)), zero},
                .rest = numbers_.narrow ? narrow_mark() : ""});
  }

 private:
  std::string add(Node node) {
    const std::string hint = layer_.name + "_" + node.op;
    return editor_.add(hint, std::move(node));
  }
  std::string add(const char* op, std::vector<std::string> inputs) {
    return add({.op = op, .inputs = std::move(inputs)});
  }
  std::string constant(Tensor tensor) {
    return editor_.add_constant(layer_.name + "_int8", std::move(tensor));
  }

  /// The step at which a token's extreme is `steps` from the zero point.
  std::string step(const char* extreme, const std::string& input, int steps) {
    Node reduce{.op = extreme, .inputs = {input}};
    if (editor_.document().opset() >= 18) {
      reduce.inputs.push_back(constant(tensor_of(Ints{-1})));
    } else {
      reduce.attributes["axes"] = Ints{-1};
    }
    return add("Mul", {add(std::move(reduce)), constant(scalar_of(1 / static_cast<float>(steps)))});
  }

  /// Two reductions only read the input, where Abs would write a copy of it.
  std::string token_scales(const std::string& input) {
    constexpr float kForZeros = 1e-30F;
    return add("Max",
               {step("ReduceMax", input, numbers_.activation_top - numbers_.zero_point),
                step("ReduceMin", input, -numbers_.zero_point), constant(scalar_of(kForZeros))});
  }

  /// As rows of a matrix, the tokens are divided, rounded and shifted in one pass.
  std::string quantised(const std::string& input, const std::string& scales,
                        const std::string& zero) {
    const Ints matrix{-1, static_cast<std::int64_t>(layer_.inputs)};
    const std::string list = add("Reshape", {scales, constant(tensor_of(Ints{-1}))});
    const std::string rows =
        add({.op = "QuantizeLinear",
             .domain = kMicrosoft,  // The standard one has no axis before opset 13.
             .inputs = {add("Reshape", {input, constant(tensor_of(matrix))}), list,
                        add("Expand", {zero, add("Shape", {list})})},
             .attributes = {{"axis", std::int64_t{0}}}});
    Node back{.op = "Reshape", .inputs = {rows, add("Shape", {input})}};
    constexpr std::int64_t kAllowsZero = 14;
    if (editor_.document().opset() >= kAllowsZero) back.attributes["allowzero"] = std::int64_t{1};
    return add(std::move(back));
  }

  Editor& editor_;
  const Linear& layer_;
  const Int8Layer& numbers_;
};

void for_each_layer(Document& document, const Json& parameters,
                    const std::function<void(Editor&, const Linear&, const Int8Layer&)>& visit) {
  constexpr int kFirstWithExpand = 8;
  if (document.opset() < kFirstWithExpand) return;
  const Json& layers = member(parameters, "layers");
  if (!layers.is_null() && !layers.is_object()) reject_json("`layers` is not an object");
  std::size_t found = 0;
  edit(document, [&](Editor& editor) {
    for (const Linear& layer : find_linears(editor)) {
      if (layers.is_null()) {
        visit(editor, layer, {});
      } else if (layers.contains(layer.name)) {
        visit(editor, layer, Int8Layer::parse(layers.at(layer.name), layer.inputs, layer.outputs));
        ++found;
      }
    }
  });
  if (found < layers.size()) reject_json("it names a layer that the graph does not have");
}

}  // namespace

void int8(Document& document, const Json& parameters, const Evaluator& /*evaluate*/) {
  for_each_layer(document, parameters,
                 [](Editor& editor, const Linear& layer, const Int8Layer& numbers) {
                   // With no bias to take it, the correction would cost a pass over the output.
                   if (!numbers.correction.empty()) shift_bias(editor, layer, numbers.correction);
                   replace_linear(editor, layer, Product(editor, layer, numbers).build());
                 });
}

std::optional<Int8Product> match_int8(const Editor& editor, const Node& node) {
  if (!node.is("MatMulIntegerToFloat", kMicrosoft) || node.inputs.size() != 5) return std::nullopt;
  const auto constant = [&](const std::string& name, DataType type, std::size_t rank) {
    const auto value = editor.constant(name);
    return value && value->type() == type && value->shape().size() == rank ? value : std::nullopt;
  };
  const auto weights = constant(node.input(1), DataType::int8, 2);
  const auto scales = constant(node.input(3), DataType::float32, 1);
  const auto zero = constant(node.input(4), DataType::uint8, 0);
  const Node* largest = editor.producer(node.input(2), "Max");
  const Node* step = largest == nullptr ? nullptr : editor.producer(largest->input(), "Mul");
  const Node* reduce = step == nullptr ? nullptr : editor.producer(step->input(), "ReduceMax");
  if (!weights || !scales || !zero || reduce == nullptr ||
      scales->shape()[0] != weights->shape()[1]) {
    return std::nullopt;
  }
  const auto share = constant(step->input(1), DataType::float32, 0);
  if (!share || !(share->data<float>()[0] > 1.0F / 256)) return std::nullopt;
  Int8Product found{.input = reduce->input(),
                    .zero_point = zero->data<std::uint8_t>()[0],
                    .weights = *weights,
                    .scales = *scales};
  found.activation_top =
      found.zero_point + static_cast<int>(std::lround(1 / share->data<float>()[0]));
  if (found.activation_top <= found.zero_point) return std::nullopt;
  const Node* smoothing = editor.producer(found.input, "Mul");
  const auto factors =
      smoothing == nullptr ? std::nullopt : constant(smoothing->input(1), DataType::float32, 1);
  // Any other product may broadcast its input.
  if (factors && found.input.find(kSmoothed) != std::string::npos) {
    found.input = smoothing->input();
    found.smoothing = smoothing->input(1);
  }
  return found;
}

std::vector<std::string> add_int8_switches(Document& document, const Json& parameters) {
  document.graph.inputs.push_back({{.name = kSwitches, .type = DataType::boolean}});
  std::vector<std::string> names;
  for_each_layer(
      document, parameters, [&](Editor& editor, const Linear& layer, const Int8Layer& numbers) {
        const auto add = [&](const char* op, std::vector<std::string> inputs) {
          return editor.add(layer.name, {.op = op, .inputs = std::move(inputs)});
        };
        const auto constant = [&](Tensor value) {
          return editor.add_constant(layer.name, std::move(value));
        };
        std::string low = Product(editor, layer, numbers).build();
        if (!numbers.correction.empty()) {
          low = add("Add", {low, constant(tensor_of(numbers.correction))});
        }
        const std::string high = add("MatMul", {layer.node->input(0), constant(layer.matrix())});
        const std::string on =
            add("Gather", {kSwitches, constant(scalar_of<std::int64_t>(std::ssize(names)))});
        replace_linear(editor, layer, add("Where", {on, low, high}));
        names.push_back(layer.name);
      });
  return names;
}

}  // namespace ortune
