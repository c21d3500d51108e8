// Matrix products, and the classical models that take a table of rows.

#include <algorithm>
#include <array>
#include <ranges>

#include "base/strings.h"
#include "graph/ops/rules.h"
#include "graph/passes/match.h"

namespace ortune::ops {
namespace {

Fact matrix_product(const Inference& at, DataType type) {
  const auto& a = at.input().shape;
  const auto& b = at.input("weights").shape;
  if (!a || !b || a->size() < 2 || b->size() < 2) return {type};
  Sizes shape = at.symbols.broadcast_shapes({a->begin(), a->end() - 2}, {b->begin(), b->end() - 2});
  shape.push_back((*a)[a->size() - 2]);
  shape.push_back(b->back());
  at.symbols.note_equal(a->back(), (*b)[b->size() - 2]);
  return {type, shape};
}

Fact matmul_shape(const Inference& at) { return matrix_product(at, at.shared_type()); }
Fact integer_matmul_shape(const Inference& at) { return matrix_product(at, DataType::int32); }
Fact rescaled_matmul_shape(const Inference& at) {
  return matrix_product(at, at.input("input_scale").type);
}

/// By NumPy's rules.
MaybeAxes matmul_axes(const Inference& at) {
  const auto is_set = [&](const char* name) { return at.node.integer(name, 0) != 0; };
  const std::size_t weights = at.node.position("weights");
  const std::int64_t a = at.rank();
  const std::int64_t b = at.input(weights).rank();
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
  Axes axes{std::vector<Labels>(weights + 1), {result}, true};
  axes.inputs[0] = left;
  axes.inputs[weights] = right;
  return axes;
}

Positions matmul_tokens(const Matcher& match, const Node& node) {
  return match.weights(&node) ? Positions{0} : Positions();
}

MaybeAxes last_axis(const Inference& at) { return mixing(alike(at), Ints{-1}); }

Fact gemm_shape(const Inference& at) {
  const auto& a = at.input().shape;
  const auto& b = at.input("weights").shape;
  if (!a || !b || a->size() != 2 || b->size() != 2) return {at.input().type};
  return {at.input().type, Sizes{(*a)[at.node.integer("transA", 0) != 0 ? 1 : 0],
                                 (*b)[at.node.integer("transB", 0) != 0 ? 0 : 1]}};
}

MaybeAxes gemm_axes(const Inference& at) {
  if (at.has("bias") && at.input("bias").rank() < 0) return std::nullopt;
  const Labels left = at.node.integer("transA", 0) != 0 ? Labels{kMixed, 0} : Labels{0, kMixed};
  const Labels right = at.node.integer("transB", 0) != 0 ? Labels{1, kMixed} : Labels{kMixed, 1};
  return Axes{{left, right, trailing(at.input("bias").rank(), 2)}, {every(2)}, true};
}

Fact einsum_shape(const Inference& at) {
  const std::string equation = at.node.text("equation", "");
  const std::size_t arrow = equation.find("->");
  if (arrow == std::string::npos || contains(equation, ".")) return {};
  const std::string result = equation.substr(arrow + 2);
  return with_rank(at, at.input().type, std::ssize(result) - std::ranges::count(result, ' '));
}

MaybeAxes einsum_axes(const Inference& at) {
  std::string equation = at.node.text("equation", "");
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

/// A classical model, which takes a table and gives outputs of these ranks.
template <std::int64_t... kRanks>
MaybeAxes by_table_row(const Inference& at) {
  if (at.rank() != 2) return std::nullopt;
  return Axes{{only(0, 2)}, {only(0, kRanks)...}};
}

MaybeAxes integer_gemm_axes(const Inference& at) {
  const bool by_row =
      at.node.integer("transA", 0) == 0 && (!at.has("bias") || at.input("bias").rank() == 1);
  return by_row ? by_table_row<2>(at) : std::nullopt;
}

constexpr Operator classical(std::string_view names, decltype(Operator::axes) axes) {
  return {.names = names, .axes = axes, .domain = "ai.onnx.ml"};
}

constexpr unsigned kInt8Gemm = kQuantised | kMaySaturate;

constexpr auto kProducts = std::to_array<Operator>({
    {"MatMul", "input weights", matmul_shape, matmul_axes, 0, kAll, matmul_tokens},
    {"Gemm", "input weights bias", gemm_shape, gemm_axes, 0, kAll},
    {"Einsum", "input", einsum_shape, einsum_axes, 0, kAll},
    contrib({"FusedMatMul", "input weights", nullptr, matmul_axes, 0, kAll}),
    contrib({"FusedGemm", "input weights bias", nullptr, gemm_axes}),
    contrib({"MatMulNBits", "input", same_rank, last_axis}),
    contrib({"MatMulBnb4", "input", nullptr, last_axis}),

    {"MatMulInteger", "input weights input_zero_point weights_zero_point", integer_matmul_shape,
     matmul_axes, kInt8Gemm},
    {"QLinearMatMul", kQLinearInputs, nullptr, matmul_axes, kInt8Gemm},
    contrib({"MatMulIntegerToFloat",
             "input weights input_scale weights_scale input_zero_point weights_zero_point",
             rescaled_matmul_shape, matmul_axes, kInt8Gemm}),
    contrib({"DynamicQuantizeMatMul", "input weights weights_scale weights_zero_point bias",
             same_rank, nullptr, kInt8Gemm | kScalesByBatch}),
    contrib({"QGemm",
             "input input_scale input_zero_point weights weights_scale weights_zero_point bias",
             nullptr, integer_gemm_axes, kInt8Gemm}),
    contrib({.names = "MatMulInteger16", .traits = kQuantised}),

    classical("LinearClassifier SVMClassifier TreeEnsembleClassifier", by_table_row<1, 2>),
    classical("Binarizer Imputer LinearRegressor Normalizer SVMRegressor Scaler TreeEnsemble "
              "TreeEnsembleRegressor",
              by_table_row<2>),
});

}  // namespace

std::span<const Operator> product_operators() { return kProducts; }

}  // namespace ortune::ops
