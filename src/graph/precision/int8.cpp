#include "graph/precision/int8.h"

#include <cmath>
#include <functional>

#include "base/hadamard.h"
#include "graph/passes/passes.h"
#include "graph/precision/int8_layer.h"
#include "graph/precision/linear.h"
#include "graph/shapes/from_sizes.h"

namespace ortune {
namespace {

Tensor hadamard_matrix(std::int64_t block) {
  std::vector<float> values(block * block);
  for (std::int64_t i = 0; i < block; ++i) values[i * (block + 1)] = 1;
  hadamard(std::span(values), block, block);
  return tensor_of(values, {block, block});
}

/// Builds the product of one layer out of operators that stock ONNX Runtime has.
class Product : NodeBuilder {
 public:
  Product(Editor& scope, const Linear& layer, const Int8Layer& numbers)
      : NodeBuilder{scope, layer.name}, layer_(layer), numbers_(numbers) {}

  /// `matrix` is the layer's, which may take a transpose to get.
  std::string build(const Tensor& matrix) {
    std::string input = layer_.node->input(0);
    if (!numbers_.centre.empty()) input = add("Sub", {input, constant(tensor_of(numbers_.centre))});
    if (!numbers_.smoothing.empty()) {
      std::vector<float> inverse = numbers_.smoothing;
      for (float& factor : inverse) factor = 1 / factor;
      input = add("Mul", {input, constant(tensor_of(inverse))});
    }
    if (const std::int64_t block = numbers_.rotation; block > 0) {
      const std::string blocks = add("Reshape", {input, list({-1, block})});
      input = shaped_like(add("MatMul", {blocks, constant(hadamard_matrix(block))}), input);
    }
    const std::string scales = token_scales(input);
    const std::string zero = constant(scalar_of(static_cast<std::uint8_t>(numbers_.zero_point)));
    const Int8Weights weights = quantise_weights(matrix, numbers_);
    return add({.op = "MatMulIntegerToFloat",
                .domain = kMicrosoft,
                .inputs = {quantised(input, scales, zero), constant(weights.values), scales,
                           constant(tensor_of(weights.scales)), zero},
                .narrow = numbers_.narrow});
  }

 private:
  /// The scale that puts a token's extreme `levels` from the zero point. match_int8() reads this.
  std::string scale_for(const char* extreme, const std::string& input, int levels) {
    return add("Div", {along(extreme, input, -1), constant(scalar_of(static_cast<float>(levels)))});
  }

  /// Two reductions are cheaper than Abs and one, which would write a copy of the input.
  std::string token_scales(const std::string& input) {
    constexpr float kForZeros = 1e-30F;
    return add("Max", {scale_for("ReduceMax", input, numbers_.activation_top - numbers_.zero_point),
                       scale_for("ReduceMin", input, -numbers_.zero_point),
                       constant(scalar_of(kForZeros))});
  }

  /// Reshaped to a matrix, the tokens can go through one per-axis QuantizeLinear.
  std::string quantised(const std::string& input, const std::string& scales,
                        const std::string& zero) {
    const Ints matrix{-1, static_cast<std::int64_t>(layer_.inputs)};
    const std::string flat = add("Reshape", {scales, list({-1})});
    const std::string rows =
        add({.op = "QuantizeLinear",
             .domain = kMicrosoft,  // The standard one has no axis before opset 13.
             .inputs = {add("Reshape", {input, list(matrix)}), flat,
                        add("Expand", {zero, add("Shape", {flat})})},
             .attributes = {{"axis", std::int64_t{0}}}});
    return shaped_like(rows, input);
  }

  std::string shaped_like(const std::string& value, const std::string& like) {
    Node back{.op = "Reshape", .inputs = {value, add("Shape", {like})}};
    constexpr std::int64_t kAllowsZero = 14;
    if (editor.document().opset() >= kAllowsZero) back.attributes["allowzero"] = std::int64_t{1};
    return add(std::move(back));
  }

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
  if (optional_member<bool>(parameters, "pointwise").value_or(false)) {
    pointwise_as_products(document);
  }
  edit(document, [&](Editor& editor) {
    for (const Linear& layer : find_linears(editor)) {
      if (layers.is_null()) {
        if (!follows_from_sizes(editor, layer.node->input())) visit(editor, layer, {});
      } else if (layers.contains(layer.name)) {
        visit(editor, layer, Int8Layer::parse(layers.at(layer.name), layer.inputs, layer.outputs));
        ++found;
      }
    }
  });
  if (found < layers.size()) reject_json("it names a layer that the graph does not have");
}

/// Follows a quantised value back through the steps that Product::build() may put before it.
std::string trace_input(const Matcher& match, std::string value, Int8Input& how) {
  const Editor& editor = match.editor;
  const Node* back = editor.producer(value, "Reshape");
  const Node* product = back == nullptr ? nullptr : editor.producer(back->input(), "MatMul");
  const Node* blocks = product == nullptr ? nullptr : editor.producer(product->input(), "Reshape");
  if (const auto matrix = match.weights(product); matrix && blocks != nullptr) {
    const Fact& before = match.facts[blocks->input()];
    const Node* shape = editor.producer(back->input(1), "Shape");
    const std::int64_t block = matrix->shape()[0];
    if (shape != nullptr && shape->attributes.empty() && shape->input() == blocks->input() &&
        is_rotation(block, before.width()) &&
        std::ranges::equal(matrix->bytes(), hadamard_matrix(block).bytes())) {
      how.rotation = block;
      value = blocks->input();
    }
  }
  // Any constant factor for each channel can be applied while quantising.
  if (const auto smoothing = match.with_vector(editor.producer(value), "Mul")) {
    std::ranges::copy(smoothing->vector.data<float>(), std::back_inserter(how.smoothing));
    value = smoothing->value;
  }
  const auto centre = match.with_vector(editor.producer(value), "Sub");
  if (!centre || editor.producer(value)->input() != centre->value) return value;
  for (std::size_t i = 0; const float each : centre->vector.data<float>()) {
    how.offset.push_back(-each * (how.smoothing.empty() ? 1 : how.smoothing[i++]));
  }
  return centre->value;
}

}  // namespace

void int8(Document& document, const Json& parameters) {
  for_each_layer(
      document, parameters, [](Editor& editor, const Linear& layer, const Int8Layer& numbers) {
        const Tensor matrix = layer.matrix();
        std::string product = Product(editor, layer, numbers).build(matrix);
        const std::vector<float> shift = output_shift(matrix, numbers);
        // With no bias to take it, a mere correction is not worth a pass over the output.
        if (!shift.empty() && !shift_bias(editor, layer, shift) && !numbers.centre.empty()) {
          const NodeBuilder make{editor, layer.name};
          product = make.add("Add", {product, make.constant(tensor_of(shift))});
        }
        replace_linear(editor, layer, product);
      });
}

std::optional<Int8Product> match_int8(const Matcher& match, const Node& node) {
  const Editor& editor = match.editor;
  const auto weights = editor.constant(node.input("weights"), DataType::int8, 2);
  const auto scales = editor.constant(node.input("weights_scale"), DataType::float32, 1);
  const auto zero = editor.constant(node.input("input_zero_point"), DataType::uint8, 0);
  const Node* largest = editor.producer(node.input("input_scale"), "Max");
  // Graphs that earlier releases exported have a Mul by the reciprocal in place of the Div.
  const auto step = match.scaling(largest == nullptr ? nullptr : editor.producer(largest->input()));
  const Node* reduce = step ? editor.producer(step->value, "ReduceMax") : nullptr;
  if (!weights || !scales || !zero || !step || reduce == nullptr ||
      node.inputs.size() > node.position("weights_zero_point") ||
      scales->shape()[0] != weights->shape()[1]) {
    return std::nullopt;
  }
  const int zero_point = zero->data<std::uint8_t>()[0];
  const double levels = std::round(1 / step->number);
  const double top = zero_point + levels;
  const bool is_whole = std::abs((levels * step->number) - 1) < 1e-6;
  if (!is_whole || levels < 1 || top > UINT8_MAX) return std::nullopt;
  Int8Input how{.top = static_cast<int>(top), .zero_point = zero_point};
  const std::string input = trace_input(match, reduce->input(), how);
  return Int8Product{input, how, *weights, *scales};
}

std::vector<std::string> add_int8_switches(Document& document, const Json& parameters) {
  document.graph.inputs.push_back({{.name = kSwitches, .type = DataType::boolean}});
  std::vector<std::string> names;
  for_each_layer(
      document, parameters, [&](Editor& editor, const Linear& layer, const Int8Layer& numbers) {
        const NodeBuilder make{editor, layer.name};
        const Tensor matrix = layer.matrix();
        std::string low = Product(editor, layer, numbers).build(matrix);
        if (const std::vector<float> shift = output_shift(matrix, numbers); !shift.empty()) {
          low = make.add("Add", {low, make.constant(tensor_of(shift))});
        }
        const std::string high = make.add("MatMul", {layer.node->input(0), make.constant(matrix)});
        const std::string on = make.add(
            "Gather", {kSwitches, make.constant(scalar_of<std::int64_t>(std::ssize(names)))});
        replace_linear(editor, layer, make.add("Where", {on, low, high}));
        names.push_back(layer.name);
      });
  return names;
}

}  // namespace ortune
