#include "graph/shapes/rules.h"

#include <algorithm>
#include <utility>

#include "base/strings.h"

namespace ortune {
namespace {

/// `standard` and `microsoft` are names, each between spaces.
bool is_listed(const Node& node, std::string_view standard, std::string_view microsoft) {
  return (node.domain.empty() || node.domain == kMicrosoft) &&
         contains(node.domain.empty() ? standard : microsoft, " " + node.op + " ");
}

bool keeps_type_and_shape(const Node& node) {
  return is_listed(
      node,
      " Abs Acos Acosh Asin Asinh Atan Atanh BatchNormalization Ceil Celu Clip Cos Cosh CumSum"
      " Dropout Elu Erf Exp Floor Gelu GroupNormalization HardSigmoid HardSwish Hardmax"
      " InstanceNormalization LayerNormalization LeakyRelu Log LogSoftmax LpNormalization LRN Mish"
      " Neg Not Reciprocal Relu Round ScatterElements ScatterND Selu Sigmoid Sign Sin Sinh Softmax"
      " Softplus Softsign Sqrt Tan Tanh ThresholdedRelu Trilu ",
      " BiasGelu FastGelu Gelu QuickGelu RotaryEmbedding SkipLayerNormalization"
      " SkipSimplifiedLayerNormalization ");
}

/// Of these, only the number of axes is followed.
std::vector<Fact> ranked(const Inference& at) {
  const Node& node = at.node;
  const Fact& first = at.input();
  const auto with_rank = [&](DataType type, std::int64_t rank) {
    return std::vector{
        rank < 0 ? Fact{type} : Fact{type, any_shape(at.symbols, static_cast<std::size_t>(rank))}};
  };
  if (is_listed(node,
                " ConvTranspose DepthToSpace GridSample Pad Resize RotaryEmbedding"
                " SpaceToDepth TopK Upsample ",
                " Attention DynamicQuantizeMatMul FusedConv MatMulNBits ")) {
    return with_rank(first.type, first.rank());
  }
  if (node.is_any({"ArgMax", "ArgMin"})) {
    return with_rank(DataType::int64, first.rank() - (node.integer("keepdims", 1) == 0 ? 1 : 0));
  }
  if (node.is("NonZero")) return with_rank(DataType::int64, 2);
  if (node.is("Size")) return with_rank(DataType::int64, 0);
  if (node.is("EmbedLayerNormalization", kMicrosoft)) return with_rank(at.input(2).type, 3);
  if (const auto* equation = node.find<std::string>("equation");
      node.is("Einsum") && equation != nullptr && contains(*equation, "->") &&
      !contains(*equation, ".")) {
    const std::string result = equation->substr(equation->find("->") + 2);
    return with_rank(first.type, std::ssize(result) - std::ranges::count(result, ' '));
  }
  return infer_movement(at);
}

Size equality(Symbols& symbols, const Size& a, const Size& b) {
  if (a == b) return {1};
  const auto is_negative = [](const Size& size) { return size.is_known() && size.factor < 0; };
  const bool differ = (a.is_known() && b.is_known()) || (is_negative(a) && b.is_never_negative()) ||
                      (is_negative(b) && a.is_never_negative()) ||
                      (b.is(0) && symbols.is_positive(a));
  return differ ? Size{0} : symbols.any_integer();
}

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

Fact elementwise(const Inference& at, DataType type) {
  Sizes shape;
  std::vector<Sizes> lists;
  for (const std::string& name : at.node.inputs) {
    const Fact& input = at.facts[name];
    // Before opset 7, an attribute lined the operands up in another way.
    if (!input.shape || at.node.attributes.contains("axis")) return {type};
    shape = broadcast(at.symbols, std::move(shape), *input.shape);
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

Fact cast(const Inference& at, DataType type) {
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

Fact matrix_product(const Inference& at, DataType type) {
  const auto& a = at.input(0).shape;
  const auto& b = at.input(1).shape;
  if (!a || !b || a->size() < 2 || b->size() < 2) return {type};
  Sizes shape = broadcast(at.symbols, {a->begin(), a->end() - 2}, {b->begin(), b->end() - 2});
  shape.push_back((*a)[a->size() - 2]);
  shape.push_back(b->back());
  at.symbols.note_equal(a->back(), (*b)[b->size() - 2]);
  return {type, shape};
}

Fact gemm(const Inference& at) {
  const auto& a = at.input(0).shape;
  const auto& b = at.input(1).shape;
  if (!a || !b || a->size() != 2 || b->size() != 2) return {at.input().type};
  return {at.input().type, Sizes{(*a)[at.node.integer("transA", 0) != 0 ? 1 : 0],
                                 (*b)[at.node.integer("transB", 0) != 0 ? 0 : 1]}};
}

Fact reduction(const Inference& at) {
  const Fact& input = at.input();
  const auto axes = list_of(at.facts, at.node, "axes", 1);
  if (!input.shape || !axes) return {input.type};
  if (axes->empty() && at.node.integer("noop_with_empty_axes", 0) != 0) {
    return {input.type, input.shape};
  }
  Sizes shape;
  for (std::int64_t i = 0; i < input.rank(); ++i) {
    if (!axes->empty() &&
        std::ranges::count(*axes, i) + std::ranges::count(*axes, i - input.rank()) == 0) {
      shape.push_back((*input.shape)[i]);
    } else if (at.node.integer("keepdims", 1) != 0) {
      shape.push_back({1});
    }
  }
  return {input.type, shape};
}

Fact range(const Inference& at) {
  const auto& limit = at.input(1).elements;
  const bool counts = at.input(0).numbers() == Ints{0} && at.input(2).numbers() == Ints{1} &&
                      limit && limit->size() == 1 && limit->front().is_never_negative();
  return {at.input().type, counts ? *limit : any_shape(at.symbols, 1)};
}

Fact attention(const Inference& at) {
  const auto& query = at.input(0).shape;
  const auto& value = at.input(2).shape;
  if (!query || !value || query->size() != 3 || value->size() != 3) return {at.input().type};
  return {at.input().type, Sizes{(*query)[0], (*query)[1], (*value)[2]}};
}

}  // namespace

std::optional<Sizes> Inference::list(std::size_t index) const {
  const Fact& fact = input(index);
  if (fact.rank() != 1) return std::nullopt;
  if (fact.elements) return fact.elements;
  if (fact.width() == 0 || std::cmp_greater(fact.width(), kMostElements)) return std::nullopt;
  Sizes elements(static_cast<std::size_t>(fact.width()));
  std::ranges::generate(elements, [&] { return symbols.any_integer(); });
  return elements;
}

Sizes any_shape(Symbols& symbols, std::size_t rank) {
  Sizes shape(rank);
  std::ranges::generate(shape, [&] { return symbols.any_size(); });
  return shape;
}

Sizes broadcast(Symbols& symbols, Sizes a, Sizes b) {
  if (a.size() < b.size()) a.swap(b);
  const std::size_t offset = a.size() - b.size();
  for (std::size_t i = 0; i < b.size(); ++i) a[offset + i] = symbols.broadcast(a[offset + i], b[i]);
  return a;
}

std::vector<Fact> infer(const Inference& at) {
  const Node& node = at.node;
  const Fact& first = at.input();
  // The operands of most operators have one type, so either tells it.
  const DataType type = first.type != DataType::undefined ? first.type : at.input(1).type;
  if (keeps_type_and_shape(node)) return {{first.type, first.shape}};
  if (node.is_any({"Add", "And", "Div", "Max", "Mean", "Min", "Mod", "Mul", "Or", "PRelu", "Sub",
                   "Sum", "Xor"})) {
    return {elementwise(at, type)};
  }
  if (node.is_any(
          {"Equal", "Greater", "GreaterOrEqual", "IsInf", "IsNaN", "Less", "LessOrEqual"})) {
    return {elementwise(at, DataType::boolean)};
  }
  if (node.is_any({"RMSNormalization", "SimplifiedLayerNormalization"})) {
    return {{at.input(1).type, first.shape}};
  }
  if (node.is("Pow")) return {elementwise(at, first.type)};
  if (node.is("Where")) return {elementwise(at, std::max(at.input(1).type, at.input(2).type))};
  if (node.is("Cast")) return {cast(at, static_cast<DataType>(node.integer("to", 0)))};
  if (node.is("CastLike")) return {cast(at, at.input(1).type)};
  if (node.is("MatMul")) return {matrix_product(at, type)};
  if (node.is("MatMulIntegerToFloat", kMicrosoft)) return {matrix_product(at, at.input(2).type)};
  if (node.is("MatMulInteger")) return {matrix_product(at, DataType::int32)};
  if (node.is("DynamicQuantizeLinear")) {
    return {{DataType::uint8, first.shape}, {first.type, Sizes()}, {DataType::uint8, Sizes()}};
  }
  if (node.is("QuantizeLinear")) {
    const auto asked = static_cast<DataType>(node.integer("output_dtype", 0));
    return {{node.input(2).empty() ? asked : at.input(2).type, first.shape}};
  }
  if (node.is("DequantizeLinear")) return {{.shape = first.shape}};
  if (node.is("Gemm")) return {gemm(at)};
  if (node.domain.empty() && node.op.starts_with("Reduce")) return {reduction(at)};
  if (node.is("Range")) return {range(at)};
  if (node.is("MultiHeadAttention", kMicrosoft)) return {attention(at)};
  if (auto layer = infer_layer(at)) return {std::move(*layer)};
  return ranked(at);
}

}  // namespace ortune
