// Operators that compute each element from the elements at the same position.

#include <algorithm>
#include <array>
#include <utility>

#include "graph/ops/rules.h"
#include "graph/passes/match.h"

namespace ortune::ops {
namespace {

Size equality(Symbols& symbols, const Size& a, const Size& b) {
  if (a == b) return {1};
  const auto is_negative = [](const Size& size) { return size.is_known() && size.factor < 0; };
  const bool differ = (a.is_known() && b.is_known()) || (is_negative(a) && b.is_never_negative()) ||
                      (is_negative(b) && a.is_never_negative()) ||
                      (b.is(0) && symbols.is_positive(a));
  return differ ? Size{0} : symbols.any_integer();
}

/// One element of arithmetic on sizes.
Size element(const Inference& at, const Sizes& x) {
  Symbols& symbols = at.symbols;
  const std::string& op = at.node.op;
  if (op == "Where" && x.size() == 3 && x[0].is_known()) return x[0].is(0) ? x[2] : x[1];
  if (x.size() != 2) return symbols.any_integer();
  if (op == "Equal") return equality(symbols, x[0], x[1]);
  // Narrower integers may wrap around.
  if (at.input().type != DataType::int64) return symbols.any_integer();
  if (op == "Add") return symbols.sum(x[0], x[1]);
  if (op == "Sub") return symbols.sum(x[0], symbols.product({-1}, x[1]));
  if (op == "Mul") return symbols.product(x[0], x[1]);
  return op == "Div" ? symbols.quotient(x[0], x[1]) : symbols.any_integer();
}

Fact broadcast_fact(const Inference& at, DataType type) {
  Sizes shape;
  std::vector<Sizes> lists;
  for (const std::string& name : at.node.inputs) {
    const Fact& input = at.facts[name];
    // Before opset 7, an attribute lined the operands up in another way.
    if (!input.shape || at.node.attributes.contains("axis")) return {type};
    shape = at.symbols.broadcast_shapes(std::move(shape), *input.shape);
    if (input.elements && !input.elements->empty()) lists.push_back(*input.elements);
  }
  if (lists.empty() || lists.size() != at.node.inputs.size()) return {type, shape};
  Sizes elements(std::ranges::max(lists, {}, &Sizes::size).size());
  if (!at.symbols.product(shape).is(std::ssize(elements))) return {type, shape};
  for (std::size_t i = 0; i < elements.size(); ++i) {
    Sizes operands;
    for (const Sizes& list : lists) operands.push_back(list[i % list.size()]);
    elements[i] = element(at, operands);
  }
  return {type, shape, elements};
}

Fact arithmetic_shape(const Inference& at) { return broadcast_fact(at, at.shared_type()); }
Fact comparison_shape(const Inference& at) { return broadcast_fact(at, DataType::boolean); }
Fact power_shape(const Inference& at) { return broadcast_fact(at, at.input().type); }
Fact identity_shape(const Inference& at) { return at.input(); }
Fact where_shape(const Inference& at) {
  return broadcast_fact(at, std::max(at.input("if_true").type, at.input("if_false").type));
}

Fact cast_fact(const Inference& at, DataType type) {
  const Fact& input = at.input();
  if (type == input.type || type == DataType::int64) return {type, input.shape, input.elements};
  // TensorFlow's exports keep their shapes in 32 bits.
  const auto fits = [&](const Size& each) {
    return at.symbols.is_positive(each) &&
           (each.is_known() ? std::in_range<std::int32_t>(each.factor)
                            : each.factor == 1 && each.symbols.size() == 1);
  };
  if (type == DataType::int32 && input.elements && std::ranges::all_of(*input.elements, fits)) {
    return {type, input.shape, input.elements};
  }
  return {type, input.shape};
}

Fact cast_shape(const Inference& at) {
  return cast_fact(at, static_cast<DataType>(at.node.integer("to", 0)));
}
Fact cast_like_shape(const Inference& at) { return cast_fact(at, at.input("like").type); }

Fact quantize_shape(const Inference& at) {
  const auto asked = static_cast<DataType>(at.node.integer("output_dtype", 0));
  return {at.has("zero_point") ? at.input("zero_point").type : asked, at.input().shape};
}
Fact dequantize_shape(const Inference& at) { return {.shape = at.input().shape}; }
std::vector<Fact> dynamic_quantize_shapes(const Inference& at) {
  const Fact& input = at.input();
  return {{DataType::uint8, input.shape}, {input.type, Sizes()}, {DataType::uint8, Sizes()}};
}

MaybeAxes by_element(const Inference& at) {
  // Before opset 7, an attribute lined the operands up in another way.
  return at.node.attributes.contains("axis") ? std::nullopt : broadcasting(at);
}

MaybeAxes quantization_axes(const Inference& at) {
  const auto& scale = at.input("scale").shape;
  const bool single = scale && at.symbols.product(*scale).is(1);
  if (!single && at.input("scale").rank() != 1) return std::nullopt;
  return mixing(alike(at), single ? Ints() : Ints{at.node.integer("axis", 1)});
}

Positions both_inputs(const Matcher& /*match*/, const Node& node) {
  return node.inputs.size() == 2 ? Positions{0, 1} : Positions();
}

/// A bias is the same for all tokens.
Positions added_tokens(const Matcher& match, const Node& node) {
  const auto biased = match.with_vector(&node, "Add");
  return biased ? Positions{node.input(0) == biased->value ? 0U : 1U} : both_inputs(match, node);
}

/// A row for operators that broadcast their inputs.
constexpr Operator each(std::string_view names, decltype(Operator::shape) shape,
                        unsigned traits = 0, std::string_view float16 = {},
                        decltype(Operator::token_inputs) tokens = nullptr,
                        std::string_view inputs = "input") {
  return {names, inputs, shape, by_element, traits | kElementwise, float16, tokens};
}

// Providers look for these operators in pairs, one pair for each branch of a graph.
constexpr unsigned kQdq = kQuantised | kNotFolded | kKeepsProbabilities;
constexpr const char* kQdqInputs = "input scale zero_point";

constexpr auto kElementwiseRows = std::to_array<Operator>({
    each("Acos Acosh Asin Asinh Atan Atanh Celu Cos Cosh Exp Log Mish Not Reciprocal Round Sign "
         "Sin Sinh Softsign Sqrt Tan ThresholdedRelu",
         same_shape),
    each("Abs Ceil Elu Erf Floor HardSwish Neg Selu Softplus", same_shape, 0, kAll),
    each("Gelu", same_shape, 0, kAll, first_input),
    contrib(each("Gelu QuickGelu", same_shape, 0, kAll, first_input)),
    contrib(each("BiasGelu FastGelu", same_shape, 0, kAll, first_input, "input input_bias")),
    each("Relu", same_shape, kCommutesWithScale, kAll, first_input),
    each("LeakyRelu", same_shape, kCommutesWithScale, kAll),
    each("Tanh", same_shape, kBounded, kAll),
    each("Sigmoid", same_shape, kBounded | kGivesProbabilities, kAll),
    each("HardSigmoid", same_shape, kGivesProbabilities, kAll),
    each("Clip", same_shape, kBounded | kKeepsProbabilities, kAll, nullptr, "input min max"),
    each("Dropout", same_shape, kRandom | kKeepsProbabilities, {}, nullptr,
         "input ratio training_mode"),
    each("Identity", identity_shape, kMoves | kNotFolded | kKeepsProbabilities | kCommutesWithScale,
         kAll, first_input),
    each("And Mod Or Xor", arithmetic_shape),
    each("Div PRelu", arithmetic_shape, 0, kAll),
    each("Add", arithmetic_shape, kCommutesWithScale | kHasInt8Form, kAll, added_tokens),
    each("Sub", arithmetic_shape, kCommutesWithScale, kAll),
    each("Mul Sum", arithmetic_shape, 0, kAll, both_inputs),
    each("Mean", arithmetic_shape, kJoinsProbabilities),
    each("Max", arithmetic_shape, kJoinsProbabilities, kAll),
    each("Min", arithmetic_shape, kJoinsProbabilities | kBounded, kAll),
    each("Pow", power_shape),
    each("Equal Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual", comparison_shape),
    each("Where", where_shape, kMoves, "if_true if_false", nullptr, "condition if_true if_false"),
    each("BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Shrink Swish", nullptr),
    each("Cast", cast_shape, kKeepsProbabilities),
    {"CastLike", "input like", cast_like_shape, [](const Inference& at) { return alike(at); }},

    {"QuantizeLinear", kQdqInputs, quantize_shape, quantization_axes, kQdq},
    {"DequantizeLinear", kQdqInputs, dequantize_shape, quantization_axes, kQdq},
    contrib({"DequantizeLinear QuantizeLinear", kQdqInputs, nullptr, quantization_axes, kQdq}),
    {"DynamicQuantizeLinear", "input", dynamic_quantize_shapes, nullptr,
     kQuantised | kScalesByBatch},
    contrib(each("QLinearAdd QLinearLeakyRelu QLinearMul", nullptr, kQuantised)),
    contrib(each("QLinearSigmoid", nullptr, kQuantised | kGivesProbabilities)),
    contrib({.names = "MulInteger QLinearConcat QLinearWhere", .traits = kQuantised}),
    {.names = "Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike",
     .traits = kRandom},
});

}  // namespace

std::span<const Operator> elementwise_operators() { return kElementwiseRows; }

}  // namespace ortune::ops
