// Operators that combine the elements along some axes: reductions, softmax and normalisations.

#include <algorithm>
#include <array>

#include "graph/ops/rules.h"

namespace ortune::ops {
namespace {

Fact reduction_shape(const Inference& at) {
  const Fact& input = at.input();
  const auto axes = at.integers("axes");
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

MaybeAxes reduction_axes(const Inference& at) {
  auto over = at.integers("axes");
  if (over && over->empty() && at.node.integer("noop_with_empty_axes", 0) == 0) {
    over = axes_from(0, at.rank());
  }
  return reduced(at, over, at.node.integer("keepdims", 1) != 0);
}

Fact arg_extreme_shape(const Inference& at) {
  return with_rank(at, DataType::int64, at.rank() - (at.node.integer("keepdims", 1) == 0 ? 1 : 0));
}

MaybeAxes arg_extreme_axes(const Inference& at) {
  return reduced(at, Ints{at.node.integer("axis", 0)}, at.node.integer("keepdims", 1) != 0);
}

MaybeAxes cumulative_axes(const Inference& at) {
  return mixing(alike(at), at.input("axis").numbers());
}

MaybeAxes triangle_axes(const Inference& at) { return mixing(alike(at), Ints{-2, -1}); }

MaybeAxes softmax_axes(const Inference& at) {
  const bool flattens = at.editor.document().opset() < 13;
  return mixing(alike(at), flattens ? axes_from(at.node.integer("axis", 1), at.rank())
                                    : Ints{at.node.integer("axis", -1)});
}

Fact rms_norm_shape(const Inference& at) { return {at.input("scale").type, at.input().shape}; }

/// The last output is the sum that was normalised.
std::vector<Fact> skip_norm_shapes(const Inference& at) {
  return {same_shape(at), {}, {}, same_shape(at)};
}

MaybeAxes norm_axes(const Inference& at) {
  MaybeAxes axes = broadcasting(at);
  if (!axes || std::ssize(axes->outputs[0]) != at.rank()) return std::nullopt;
  return mixing(std::move(axes), axes_from(at.node.integer("axis", -1), at.rank()));
}

constexpr auto kReducing = std::to_array<Operator>({
    {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceProd ReduceSum ReduceSumSquare",
     "input axes", reduction_shape, reduction_axes},
    {"ReduceMean", "input axes", reduction_shape, reduction_axes, kKeepsProbabilities},
    {"ReduceMax", "input axes", reduction_shape, reduction_axes, kKeepsProbabilities, "input"},
    {"ReduceMin", "input axes", reduction_shape, reduction_axes, 0, "input"},
    contrib({.names = "QLinearReduceMean ReduceSumInteger", .traits = kQuantised}),
    {"ArgMax ArgMin", "input", arg_extreme_shape, arg_extreme_axes},
    {"TopK", "input", same_rank, across_axis<-1>},
    {"CumSum", "input axis", same_shape, cumulative_axes},
    {"Trilu", "input", same_shape, triangle_axes},

    {"Softmax", "input", same_shape, softmax_axes, kBounded | kGivesProbabilities, kAll},
    {"LogSoftmax", "input", same_shape, softmax_axes, 0, kAll},
    {"Hardmax", "input", same_shape, softmax_axes},
    contrib({.names = "QLinearSoftmax", .traits = kQuantised | kGivesProbabilities}),

    {"LayerNormalization", "input scale shift", same_shape, norm_axes, kBounded, kAll},
    {"RMSNormalization SimplifiedLayerNormalization", "input scale", rms_norm_shape, norm_axes,
     kBounded, kAll},
    {"LpNormalization", "input", same_shape, across_axis<-1>, kBounded},
    {.names = "MeanVarianceNormalization", .traits = kBounded},
    contrib({"SkipLayerNormalization", "input residual scale shift input_bias", skip_norm_shapes,
             norm_axes, kBounded, "input residual scale shift input_bias sum", nullptr,
             "output mean inverse_deviation sum"}),
    contrib({"SkipSimplifiedLayerNormalization", "input residual scale input_bias",
             skip_norm_shapes, norm_axes, kBounded, "input residual scale input_bias sum", nullptr,
             "output mean inverse_deviation sum"}),
});

}  // namespace

std::span<const Operator> reducing_operators() { return kReducing; }

}  // namespace ortune::ops
