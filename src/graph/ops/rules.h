#pragma once

// What the operators' shape rules and axes rules are written with.

#include <optional>
#include <span>
#include <vector>

#include "graph/ops/operator.h"
#include "graph/shapes/facts.h"

namespace ortune::ops {

/// A node with what is known of its inputs. An input is given by its name or its position.
struct Inference {
  [[nodiscard]] const Fact& input(std::size_t index = 0) const { return facts[node.input(index)]; }
  [[nodiscard]] const Fact& input(std::string_view name) const { return facts[node.input(name)]; }
  [[nodiscard]] bool has(std::string_view name) const { return !node.input(name).empty(); }
  /// Of the first input.
  [[nodiscard]] std::int64_t rank() const { return input().rank(); }
  /// The type of an operator whose first two inputs have the same one, so that either tells it.
  [[nodiscard]] DataType shared_type() const {
    return input().type != DataType::undefined ? input().type : input(1).type;
  }
  /// The elements of a list, with symbols for those that are not known.
  [[nodiscard]] std::optional<Sizes> list(std::size_t index) const;
  [[nodiscard]] std::optional<Sizes> list(std::string_view name) const {
    return list(node.position(name));
  }
  [[nodiscard]] std::optional<Ints> integers(std::string_view name) const {
    return list_of(facts, node, name);
  }

  const Node& node;
  const Facts& facts;
  Symbols& symbols;
  const Editor& editor;
};

/// A position in a list, counted from either end, and clamped to its length.
std::int64_t clamped(std::int64_t position, std::int64_t length);
Sizes part_of(const Sizes& list, std::int64_t start, std::int64_t end);
/// A tensor with one axis that holds `elements`.
Fact list_fact(DataType type, Sizes elements);
/// A value of which only the number of axes is known, and not even that if `rank` is negative.
Fact with_rank(const Inference& at, DataType type, std::int64_t rank);
/// Shape rules: the first input's type, and its shape or just its rank.
Fact same_shape(const Inference& at);
Fact same_rank(const Inference& at);

/// A label for each axis of a value, as in an einsum.
using Labels = std::vector<int>;
/// The label of an axis that an operator works across, or that it makes.
inline constexpr int kMixed = -1;

/// The axes along which a node works in parallel: position `i` of an output's axis is computed from
/// position `i` of each input's axis with the same label, and in the same way for every `i`.
struct Axes {
  /// An input or output that is not listed has no such axis.
  std::vector<Labels> inputs;
  std::vector<Labels> outputs;
  bool broadcasts = false;  ///< An input's axis of size 1 stands for every position.
  /// An input that is a shape to broadcast to. Its labels are those of its elements.
  std::optional<std::size_t> target;
  /// An input with a size for each axis. All but those in `changes` are the axes' present sizes.
  std::optional<std::size_t> sizes;
  Sizes changes;
};
/// Nothing if too little is known about the node's inputs.
using MaybeAxes = std::optional<Axes>;

/// The last `rank` labels of a result with `of` axes.
Labels trailing(std::int64_t rank, std::int64_t of);
inline Labels every(std::int64_t rank) { return trailing(rank, rank); }
/// Labels under which all axes but `axis` are mixed.
Labels only(std::size_t axis, std::int64_t rank);
/// The axes from `axis` to the last.
std::optional<Ints> axes_from(std::int64_t axis, std::int64_t rank);
/// The first `count` inputs and all outputs have the same axes.
MaybeAxes alike(const Inference& at, std::size_t count = 1);
/// All inputs are broadcast together, by NumPy's rules.
MaybeAxes broadcasting(const Inference& at);
/// `axes`, with these axes of the first output marked as mixed.
MaybeAxes mixing(MaybeAxes axes, const std::optional<Ints>& mixed);
/// The first input is reduced over these axes, which the output `keeps` with size 1 or drops.
MaybeAxes reduced(const Inference& at, const std::optional<Ints>& over, bool keeps);

/// An axes rule: it works across the axis that the attribute `axis` names.
template <std::int64_t kDefault>
MaybeAxes across_axis(const Inference& at) {
  return mixing(alike(at), Ints{at.node.integer("axis", kDefault)});
}

/// A rule for Operator::token_inputs.
inline Positions first_input(const Matcher& /*match*/, const Node& /*node*/) { return {0}; }

inline constexpr std::string_view kQLinearInputs =
    "input input_scale input_zero_point weights weights_scale weights_zero_point output_scale "
    "output_zero_point";

/// Puts a row into the domain of ONNX Runtime's contrib operators.
constexpr Operator contrib(Operator row) {
  row.domain = kMicrosoft;
  return row;
}

// The families, each in its own file.
std::span<const Operator> elementwise_operators();
std::span<const Operator> reshaping_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> reducing_operators();
std::span<const Operator> product_operators();
std::span<const Operator> layer_operators();
std::span<const Operator> fused_operators();

}  // namespace ortune::ops
