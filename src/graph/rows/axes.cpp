#include "graph/rows/axes.h"

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <numeric>
#include <ranges>
#include <string_view>

#include "base/strings.h"

namespace ortune {
namespace {

struct Operands : Inference {
  [[nodiscard]] std::int64_t rank(std::size_t index = 0) const { return input(index).rank(); }
  [[nodiscard]] bool has(std::size_t index) const { return !node.input(index).empty(); }
  [[nodiscard]] std::string text(std::string_view attribute, const char* otherwise) const {
    const auto* found = node.find<std::string>(attribute);
    return found == nullptr ? otherwise : *found;
  }

  const Editor& editor;
};

using MaybeAxes = std::optional<Axes>;

/// The last `rank` labels of a result with `of` axes.
Labels trailing(std::int64_t rank, std::int64_t of) {
  Labels labels(static_cast<std::size_t>(std::max<std::int64_t>(rank, 0)));
  std::iota(labels.begin(), labels.end(), static_cast<int>(of - rank));
  return labels;
}

Labels every(std::int64_t rank) { return trailing(rank, rank); }

Labels only(std::size_t axis, std::int64_t rank) {
  Labels labels(static_cast<std::size_t>(std::max<std::int64_t>(rank, 0)), kMixed);
  if (axis < labels.size()) labels[axis] = 0;
  return labels;
}

/// Takes these axes of the first output out of `axes`.
MaybeAxes mixing(MaybeAxes axes, const std::optional<Ints>& mixed) {
  if (!axes || !mixed) return std::nullopt;
  const Labels labels = axes->outputs[0];
  for (const std::int64_t axis : *mixed) {
    const auto index = axis_index(axis, std::ssize(labels));
    if (!index) return std::nullopt;
    for (auto* values : {&axes->inputs, &axes->outputs}) {
      for (Labels& each : *values) std::ranges::replace(each, labels[*index], kMixed);
    }
  }
  return axes;
}

std::optional<Ints> axes_from(std::int64_t axis, std::int64_t rank) {
  const auto first = axis_index(axis, rank);
  if (!first) return std::nullopt;
  const Labels labels = trailing(rank - static_cast<std::int64_t>(*first), rank);
  return Ints(labels.begin(), labels.end());
}

/// The first `count` inputs and all outputs have like axes.
MaybeAxes alike(const Operands& at, std::size_t count = 1) {
  for (std::size_t i = 0; i < count; ++i) {
    if (at.rank(i) != at.rank()) return std::nullopt;
  }
  const Labels labels = every(at.rank());
  return Axes{std::vector(count, labels), std::vector(at.node.outputs.size(), labels)};
}

MaybeAxes broadcasting(const Operands& at) {
  std::int64_t rank = 0;
  for (std::size_t i = 0; i < at.node.inputs.size(); ++i) {
    if (at.has(i) && at.rank(i) < 0) return std::nullopt;
    rank = std::max(rank, at.rank(i));
  }
  Axes axes{.outputs = std::vector(at.node.outputs.size(), every(rank)), .broadcasts = true};
  for (std::size_t i = 0; i < at.node.inputs.size(); ++i) {
    axes.inputs.push_back(trailing(at.rank(i), rank));
  }
  return axes;
}

MaybeAxes by_element(const Operands& at) {
  // Before opset 7, an attribute lined the operands up in another way.
  return at.node.attributes.contains("axis") ? std::nullopt : broadcasting(at);
}

MaybeAxes quantization(const Operands& at) {
  const auto& scale = at.input(1).shape;
  const bool single = scale && at.symbols.product(*scale).is(1);
  if (!single && at.rank(1) != 1) return std::nullopt;
  return mixing(alike(at), single ? Ints() : Ints{at.node.integer("axis", 1)});
}

MaybeAxes softmax(const Operands& at) {
  const bool flattens = at.editor.document().opset() < 13;
  return mixing(alike(at), flattens ? axes_from(at.node.integer("axis", 1), at.rank())
                                    : Ints{at.node.integer("axis", -1)});
}

MaybeAxes normalization(const Operands& at) {
  MaybeAxes axes = broadcasting(at);
  if (!axes || std::ssize(axes->outputs[0]) != at.rank()) return std::nullopt;
  return mixing(std::move(axes), axes_from(at.node.integer("axis", -1), at.rank()));
}

template <std::int64_t kDefault>
MaybeAxes along_axis(const Operands& at) {
  return mixing(alike(at), Ints{at.node.integer("axis", kDefault)});
}

MaybeAxes concatenation(const Operands& at) {
  return mixing(alike(at, at.node.inputs.size()), Ints{at.node.integer("axis", 1)});
}

/// GatherElements and ScatterElements.
MaybeAxes by_index(const Operands& at) {
  return mixing(alike(at, at.node.inputs.size()), Ints{at.node.integer("axis", 0)});
}

MaybeAxes cumulative(const Operands& at) { return mixing(alike(at), at.input(1).numbers()); }

MaybeAxes triangle(const Operands& at) { return mixing(alike(at), Ints{-2, -1}); }

MaybeAxes reduced(const Operands& at, const std::optional<Ints>& over, bool keeps) {
  MaybeAxes axes = mixing(alike(at), over);
  if (axes && !keeps) std::erase(axes->outputs[0], kMixed);
  return axes;
}

MaybeAxes reduction_axes(const Operands& at) {
  auto over = list_of(at.facts, at.node, "axes", 1);
  if (over && over->empty() && at.node.integer("noop_with_empty_axes", 0) == 0) {
    over = axes_from(0, at.rank());
  }
  return reduced(at, over, at.node.integer("keepdims", 1) != 0);
}

MaybeAxes position_of_extreme(const Operands& at) {
  return reduced(at, Ints{at.node.integer("axis", 0)}, at.node.integer("keepdims", 1) != 0);
}

MaybeAxes squeezed(const Operands& at) {
  // With no axes given, a lone row would lose its axis.
  const auto over = list_of(at.facts, at.node, "axes", 1);
  return over && !over->empty() ? reduced(at, over, false) : std::nullopt;
}

MaybeAxes with_new_axes(const Operands& at, const std::optional<Ints>& added) {
  if (!added) return std::nullopt;
  const Labels all = every(at.rank() + std::ssize(*added));
  MaybeAxes axes = mixing(Axes{{all}, {all}}, added);
  if (axes) std::erase(axes->inputs[0], kMixed);
  return axes;
}

MaybeAxes unsqueezed(const Operands& at) {
  return with_new_axes(at, list_of(at.facts, at.node, "axes", 1));
}

MaybeAxes one_hot(const Operands& at) {
  return with_new_axes(at, Ints{at.node.integer("axis", -1)});
}

MaybeAxes transposed(const Operands& at) {
  const auto order = permutation_of(at.node, at.rank());
  if (!order) return std::nullopt;
  return Axes{{every(at.rank())}, {Labels(order->begin(), order->end())}};
}

MaybeAxes gathered(const Operands& at) {
  const auto axis = axis_index(at.node.integer("axis", 0), at.rank());
  if (!axis || at.rank(1) < 0) return std::nullopt;
  Labels data = every(at.rank());
  const Labels indices = trailing(at.rank(1), at.rank() + at.rank(1));
  Labels result = data;
  const auto place = result.erase(result.begin() + static_cast<int>(*axis));
  result.insert(place, indices.begin(), indices.end());
  data[*axis] = kMixed;
  return Axes{{data, indices}, {result}};
}

MaybeAxes padded(const Operands& at) {
  const auto pads = list_of(at.facts, at.node, "pads", 1);
  const auto listed = at.has(3) ? at.input(3).numbers() : axes_from(0, at.rank());
  if (!pads || !listed || pads->size() != 2 * listed->size()) return std::nullopt;
  Ints changed;
  for (std::size_t i = 0; i < listed->size(); ++i) {
    if ((*pads)[i] != 0 || (*pads)[i + listed->size()] != 0) changed.push_back((*listed)[i]);
  }
  return mixing(alike(at), changed);
}

std::optional<Sizes> slice_bounds(const Operands& at, std::string_view attribute,
                                  std::size_t input) {
  const auto* numbers = at.node.find<Ints>(attribute);
  if (numbers == nullptr) return at.list(input);
  Sizes sizes(numbers->size());
  std::ranges::transform(*numbers, sizes.begin(), [](std::int64_t each) { return Size{each}; });
  return sizes;
}

MaybeAxes sliced_axes(const Operands& at) {
  // Exporters write "to the end" as the largest integer of either width.
  constexpr std::int64_t kEnd = std::numeric_limits<std::int32_t>::max();
  const auto starts = slice_bounds(at, "starts", 1);
  const auto ends = slice_bounds(at, "ends", 2);
  const auto listed = list_of(at.facts, at.node, "axes", 3);
  const auto steps = list_of(at.facts, at.node, "steps", 4);
  const auto& shape = at.input().shape;
  if (!starts || !ends || !listed || !steps || !shape || starts->size() != ends->size()) {
    return std::nullopt;
  }
  Ints changed;
  Sizes changes;
  for (std::size_t i = 0; i < ends->size(); ++i) {
    const std::int64_t axis = i < listed->size() ? (*listed)[i] : static_cast<std::int64_t>(i);
    const auto index = axis_index(axis, at.rank());
    const Size& end = (*ends)[i];
    const bool whole = index && (*starts)[i].is(0) && (i >= steps->size() || (*steps)[i] == 1) &&
                       (end == (*shape)[*index] || (end.is_known() && end.factor >= kEnd));
    if (whole) continue;
    changed.push_back(axis);
    changes.push_back(end);
  }
  Axes axes{{every(at.rank())}, {every(at.rank())}};
  axes.sizes = 2;
  axes.changes = std::move(changes);
  return mixing(std::move(axes), changed);
}

/// Of a Resize or an Upsample. Empty if it is given sizes, or if they are not constant.
std::vector<double> scales_of(const Operands& at) {
  if (const auto* given = at.node.find<std::vector<float>>("scales")) {
    return {given->begin(), given->end()};
  }
  const auto scales = at.editor.constant(at.node.input(at.node.inputs.size() == 2 ? 1 : 2));
  return scales ? scales->to_doubles() : std::vector<double>();
}

MaybeAxes resized(const Operands& at) {
  const auto& shape = at.input().shape;
  if (!shape || at.node.attributes.contains("axes") ||
      at.text("coordinate_transformation_mode", "").starts_with("tf_") ||
      at.text("keep_aspect_ratio_policy", "stretch") != "stretch") {
    return std::nullopt;
  }
  const std::vector<double> scales = scales_of(at);
  const Sizes sizes = at.list(3).value_or(Sizes());
  // Interpolation reads its neighbours even with a weight of zero, which would spread a NaN.
  const bool nearest = at.text("mode", "nearest") == "nearest";
  Axes axes{{every(at.rank())}, {every(at.rank())}};
  axes.sizes = 3;
  Ints changed;
  for (std::size_t i = 0; i < shape->size(); ++i) {
    const bool same =
        i < sizes.size() ? sizes[i] == (*shape)[i] : i < scales.size() && scales[i] == 1;
    if (same && (nearest || (i == 0 && shape->size() >= 4))) continue;
    changed.push_back(static_cast<std::int64_t>(i));
    if (i < sizes.size()) axes.changes.push_back(sizes[i]);
  }
  return mixing(std::move(axes), changed);
}

/// Expand, Tile and ConstantOfShape, whose last input is the shape or the repeats.
MaybeAxes spread(const Operands& at) {
  const std::size_t last = at.node.inputs.size() - 1;
  const auto target = at.list(last);
  if (!target) return std::nullopt;
  const std::int64_t rank = std::max(last == 0 ? 0 : at.rank(), std::ssize(*target));
  Axes axes{{trailing(at.rank(), rank)}, {every(rank)}, true, last};
  axes.inputs.resize(last + 1);
  axes.inputs[last] = trailing(std::ssize(*target), rank);
  return axes;
}

/// A product of the first input and input `kRight`, by NumPy's rules.
template <std::size_t kRight>
MaybeAxes product_axes(const Operands& at) {
  const auto is_set = [&](const char* name) { return at.node.integer(name, 0) != 0; };
  const std::int64_t a = at.rank();
  const std::int64_t b = at.rank(kRight);
  if (a < 1 || b < 1 ||
      std::ranges::any_of(std::array{"transA", "transB", "transBatchA", "transBatchB"}, is_set)) {
    return std::nullopt;
  }
  const auto rank = std::max<std::int64_t>({a, b, 2});
  Labels left = trailing(a, rank);
  Labels right = trailing(b, rank);
  Labels result = every(rank);
  left.back() = kMixed;
  right[std::max<std::int64_t>(0, b - 2)] = kMixed;
  if (a == 1) std::erase(result, rank - 2);
  if (b == 1) std::erase(result, rank - 1);
  Axes axes{std::vector<Labels>(kRight + 1), {result}, true};
  axes.inputs[0] = left;
  axes.inputs[kRight] = right;
  return axes;
}

MaybeAxes gemm_axes(const Operands& at) {
  if (at.has(2) && at.rank(2) < 0) return std::nullopt;
  const Labels left = at.node.integer("transA", 0) != 0 ? Labels{kMixed, 0} : Labels{0, kMixed};
  const Labels right = at.node.integer("transB", 0) != 0 ? Labels{1, kMixed} : Labels{kMixed, 1};
  return Axes{{left, right, trailing(at.rank(2), 2)}, {every(2)}, true};
}

MaybeAxes last_axis(const Operands& at) { return mixing(alike(at), Ints{-1}); }

MaybeAxes einsum(const Operands& at) {
  std::string equation = at.text("equation", "");
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  if (arrow == std::string::npos || contains(equation, ".")) return std::nullopt;
  const std::string result = equation.substr(arrow + 2);
  Axes axes{.outputs = {Labels(result.begin(), result.end())}, .broadcasts = true};
  for (const auto term : std::views::split(std::string_view(equation).substr(0, arrow), ',')) {
    Labels& labels = axes.inputs.emplace_back();
    for (const char letter : term) {
      if (std::ranges::count(term, letter) > 1) return std::nullopt;
      labels.push_back(result.find(letter) == std::string::npos ? kMixed : letter);
    }
  }
  return axes;
}

/// The first axis of the first output is that of these inputs.
template <std::size_t... kInputs>
MaybeAxes by_sample(const Operands& at) {
  if (at.rank() < 2 || at.node.integer("training_mode", 0) != 0) return std::nullopt;
  Axes axes{std::vector<Labels>(std::max({kInputs...}) + 1), {only(0, at.rank())}};
  for (const std::size_t input : {kInputs...}) {
    if (at.has(input) && at.rank(input) < 0) return std::nullopt;
    axes.inputs[input] = only(0, at.rank(input));
  }
  return axes;
}

MaybeAxes batch_normalization(const Operands& at) {
  // Further outputs mean that the statistics are the batch's own.
  return at.node.outputs.size() == 1 ? by_sample<0>(at) : std::nullopt;
}

MaybeAxes recurrent(const Operands& at) {
  if (at.node.integer("layout", 0) != 0) return std::nullopt;
  const Labels state = only(1, 3);
  return Axes{{state, {}, {}, {}, only(0, 1), state, state}, {only(2, 4), state, state}};
}

/// Without the cache in input `kPast`, or any input after the bias.
template <std::size_t kBias, std::size_t kPast, std::size_t... kInputs>
MaybeAxes attention_axes(const Operands& at) {
  MaybeAxes axes = by_sample<kBias, kInputs...>(at);
  if (!axes || at.rank() != 3 || at.has(kPast) || at.node.inputs.size() > kBias + 1) {
    return std::nullopt;
  }
  axes->broadcasts = true;
  return axes;
}

MaybeAxes embedding_with_norm(const Operands& at) {
  MaybeAxes axes = by_sample<0, 1, 7, 8>(at);
  if (axes) axes->outputs = {only(0, 3), only(0, 1), only(0, 3)};
  return axes;
}

/// A classical model, which takes a table and gives outputs of these ranks.
template <std::int64_t... kRanks>
MaybeAxes by_table_row(const Operands& at) {
  if (at.rank() != 2) return std::nullopt;
  return Axes{{only(0, 2)}, {only(0, kRanks)...}};
}

MaybeAxes integer_gemm_axes(const Operands& at) {
  const bool by_row = at.node.integer("transA", 0) == 0 && (!at.has(6) || at.rank(6) == 1);
  return by_row ? by_table_row<2>(at) : std::nullopt;
}

using AxesRule = MaybeAxes (*)(const Operands&);

struct AxesRow {
  std::string_view domain;
  std::string_view operators;
  AxesRule rule;
};

constexpr const char* kClassical = "ai.onnx.ml";

constexpr auto kAxesRows = std::to_array<AxesRow>({
    {"",
     "Abs Acos Acosh Add And Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr "
     "BitwiseXor Cast Ceil Celu Clip Cos Cosh Div Dropout Elu Equal Erf Exp Floor Gelu Greater "
     "GreaterOrEqual HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Less LessOrEqual Log Max "
     "Mean Min Mish Mod Mul Neg Not Or PRelu Pow Reciprocal Relu Round Selu Shrink Sigmoid Sign "
     "Sin Sinh Softplus Softsign Sqrt Sub Sum Swish Tan Tanh ThresholdedRelu Where Xor",
     by_element},
    {kMicrosoft,
     "BiasGelu FastGelu Gelu QLinearAdd QLinearLeakyRelu QLinearMul QLinearSigmoid QuickGelu",
     by_element},
    {"", "CastLike", [](const Operands& at) { return alike(at); }},
    {"", "DequantizeLinear QuantizeLinear", quantization},
    {kMicrosoft, "DequantizeLinear QuantizeLinear", quantization},
    {"", "Hardmax LogSoftmax Softmax", softmax},
    {"", "LayerNormalization RMSNormalization SimplifiedLayerNormalization", normalization},
    {kMicrosoft, "SkipLayerNormalization SkipSimplifiedLayerNormalization", normalization},
    {"", "LpNormalization TopK", along_axis<-1>},
    {"", "Split", along_axis<0>},
    {"", "Concat", concatenation},
    {"", "GatherElements ScatterElements", by_index},
    {"", "CumSum", cumulative},
    {"", "Trilu", triangle},
    {"",
     "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
     "ReduceSum ReduceSumSquare",
     reduction_axes},
    {"", "ArgMax ArgMin", position_of_extreme},
    {"", "Squeeze", squeezed},
    {"", "Unsqueeze", unsqueezed},
    {"", "OneHot", one_hot},
    {"", "Transpose", transposed},
    {"", "Gather", gathered},
    {"", "Pad", padded},
    {"", "Slice", sliced_axes},
    {"", "Resize Upsample", resized},
    {"", "ConstantOfShape Expand Tile", spread},
    {"", "MatMul MatMulInteger", product_axes<1>},
    {kMicrosoft, "FusedMatMul MatMulIntegerToFloat", product_axes<1>},
    {"", "QLinearMatMul", product_axes<3>},
    {kMicrosoft, "MatMulBnb4 MatMulNBits", last_axis},
    {"", "Gemm", gemm_axes},
    {kMicrosoft, "FusedGemm", gemm_axes},
    {kMicrosoft, "QGemm", integer_gemm_axes},
    {"", "Einsum", einsum},
    {"",
     "AveragePool Conv ConvInteger ConvTranspose DepthToSpace GlobalAveragePool GlobalLpPool "
     "GlobalMaxPool GroupNormalization InstanceNormalization LRN LpPool MaxPool QLinearConv "
     "SpaceToDepth",
     by_sample<0>},
    {kMicrosoft, "QLinearAveragePool QLinearGlobalAveragePool", by_sample<0>},
    {kMicrosoft, "FusedConv", by_sample<0, 3>},
    {"", "GridSample", by_sample<0, 1>},
    {"", "BatchNormalization", batch_normalization},
    {"", "GRU LSTM RNN", recurrent},
    {kMicrosoft, "Attention", attention_axes<5, 4, 0, 3>},
    {kMicrosoft, "MultiHeadAttention", attention_axes<5, 6, 0, 1, 2, 4>},
    {kMicrosoft, "EmbedLayerNormalization", embedding_with_norm},
    {kClassical, "LinearClassifier SVMClassifier TreeEnsembleClassifier", by_table_row<1, 2>},
    {kClassical,
     "Binarizer Imputer LinearRegressor Normalizer SVMRegressor Scaler TreeEnsemble "
     "TreeEnsembleRegressor",
     by_table_row<2>},
});

AxesRule axes_rule_for(const Node& node) {
  using Name = std::pair<std::string_view, std::string_view>;
  static const auto rules = [] {
    std::map<Name, AxesRule> all;
    for (const AxesRow& row : kAxesRows) {
      for (const auto op : std::views::split(row.operators, ' ')) {
        all[{row.domain, {op.begin(), op.end()}}] = row.rule;
      }
    }
    return all;
  }();
  const auto found = rules.find({node.domain, node.op});
  return found == rules.end() ? nullptr : found->second;
}

}  // namespace

std::optional<Axes> axes_of(const Inference& at, const Editor& editor) {
  const AxesRule rule = axes_rule_for(at.node);
  if (rule == nullptr || at.input().rank() < 0 || at.node.outputs.empty()) return std::nullopt;
  return rule({at, editor});
}

}  // namespace ortune
