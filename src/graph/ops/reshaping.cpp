// Operators that give a value another shape, or that read or make shapes.

#include <algorithm>
#include <array>
#include <set>

#include "graph/ops/rules.h"

namespace ortune::ops {
namespace {

/// The first input under another shape.
Fact reshaped(const Inference& at, Sizes shape) {
  const auto& elements = at.input().elements;
  const bool follow =
      elements && shape.size() <= 1 && at.symbols.product(shape).is(std::ssize(*elements));
  return {at.input().type, std::move(shape), follow ? elements : std::nullopt};
}

Fact shape_as_list(const Inference& at) {
  const auto& shape = at.input().shape;
  if (!shape) return {DataType::int64, at.symbols.any_shape(1)};
  return list_fact(DataType::int64, part_of(*shape, at.node.integer("start", 0),
                                            at.node.integer("end", std::ssize(*shape))));
}

Fact size_shape(const Inference& at) { return with_rank(at, DataType::int64, 0); }

Sizes dynamic_part(Sizes shape) {
  std::erase_if(shape, [](const Size& size) { return size.is_known(); });
  std::ranges::sort(shape);
  return shape;
}

/// What a size in the target of a Reshape comes to, unless it is the -1.
Size dimension_for(const Inference& at, const Size& asked, std::size_t axis) {
  const auto& from = at.input().shape;
  if (!asked.is_never_negative()) return at.symbols.any_size();
  if (at.node.integer("allowzero", 0) != 0 || (from && axis >= from->size())) return asked;
  const Size copied = from ? (*from)[axis] : at.symbols.any_size();
  return asked.is(0) ? copied : at.symbols.unless_zero(asked, copied);
}

Fact reshape_shape(const Inference& at) {
  const auto& from = at.input().shape;
  auto target = at.list("shape");
  if (!target) return {at.input().type};
  Size* rest = nullptr;
  for (std::size_t i = 0; i < target->size(); ++i) {
    Size& size = (*target)[i];
    if (size.is(-1) && rest == nullptr) {
      *(rest = &size) = {1};
    } else {
      size = dimension_for(at, size, i);
    }
  }
  const Size total = from ? at.symbols.product(*from) : at.symbols.any_size();
  const Size given = at.symbols.product(*target);
  if (rest == nullptr) {
    at.symbols.note_equal(total, given);
  } else {
    // Beside a 0, the -1 is an error. With `allowzero`, the nonzero sizes decide it.
    const bool divides = at.node.integer("allowzero", 0) == 0 || at.symbols.is_positive(given) ||
                         (from && !total.is(0) && dynamic_part(*from) == dynamic_part(*target));
    *rest = divides ? at.symbols.rest(total, given) : at.symbols.any_size();
  }
  return reshaped(at, std::move(*target));
}

Fact flatten_shape(const Inference& at) {
  const auto& from = at.input().shape;
  if (!from) return {at.input().type, at.symbols.any_shape(2)};
  const std::int64_t axis = at.node.integer("axis", 1);
  return {at.input().type, Sizes{at.symbols.product(part_of(*from, 0, axis)),
                                 at.symbols.product(part_of(*from, axis, std::ssize(*from)))}};
}

Fact unsqueeze_shape(const Inference& at) {
  const auto& from = at.input().shape;
  const auto axes = at.integers("axes");
  if (!from || !axes) return {at.input().type};
  std::set<std::size_t> added;
  for (const std::int64_t axis : *axes) {
    const auto index = axis_index(axis, std::ssize(*from) + std::ssize(*axes));
    if (!index || !added.insert(*index).second) return {at.input().type};
  }
  Sizes shape = *from;
  for (const std::size_t index : added) shape.insert(shape.begin() + static_cast<int>(index), {1});
  return reshaped(at, std::move(shape));
}

/// The output has new axes at these positions.
MaybeAxes with_new_axes(const Inference& at, const std::optional<Ints>& added) {
  if (!added) return std::nullopt;
  const Labels all = every(at.rank() + std::ssize(*added));
  MaybeAxes axes = mixing(Axes{{all}, {all}}, added);
  if (axes) std::erase(axes->inputs[0], kMixed);
  return axes;
}

MaybeAxes unsqueeze_axes(const Inference& at) { return with_new_axes(at, at.integers("axes")); }

MaybeAxes one_hot_axes(const Inference& at) {
  return with_new_axes(at, Ints{at.node.integer("axis", -1)});
}

Fact squeeze_shape(const Inference& at) {
  const auto& from = at.input().shape;
  const auto axes = at.integers("axes");
  const bool all = !at.has("axes") && !at.node.attributes.contains("axes");
  if (!from || !axes || (all ? !std::ranges::all_of(*from, &Size::is_known) : axes->empty())) {
    return {at.input().type};
  }
  Sizes shape;
  for (std::int64_t i = 0, rank = std::ssize(*from); i < rank; ++i) {
    const bool named = std::ranges::count(*axes, i) + std::ranges::count(*axes, i - rank) > 0;
    if (all ? !(*from)[i].is(1) : !named) shape.push_back((*from)[i]);
  }
  return reshaped(at, std::move(shape));
}

MaybeAxes squeeze_axes(const Inference& at) {
  // With no axes given, a lone row would lose its axis.
  const auto over = at.integers("axes");
  return over && !over->empty() ? reduced(at, over, false) : std::nullopt;
}

Fact transpose_shape(const Inference& at) {
  const Fact& input = at.input();
  const auto order = permutation_of(at.node, input.rank());
  if (!order || !input.shape) return {input.type};
  Sizes shape;
  for (const std::int64_t axis : *order) shape.push_back((*input.shape)[axis]);
  return {input.type, shape};
}

MaybeAxes transpose_axes(const Inference& at) {
  const auto order = permutation_of(at.node, at.rank());
  if (!order) return std::nullopt;
  return Axes{{every(at.rank())}, {Labels(order->begin(), order->end())}};
}

/// The sizes in the input `shape`.
std::optional<Sizes> target_shape(const Inference& at) {
  auto shape = at.list("shape");
  if (!shape) return std::nullopt;
  for (Size& size : *shape) {
    if (!size.is_never_negative()) size = at.symbols.any_size();
  }
  return shape;
}

Fact expand_shape(const Inference& at) {
  const auto& from = at.input().shape;
  const auto target = target_shape(at);
  if (!from || !target) return {at.input().type};
  return {at.input().type, at.symbols.broadcast_shapes(*from, *target)};
}

Fact tile_shape(const Inference& at) {
  const auto& from = at.input().shape;
  auto shape = target_shape(at);
  if (!from || !shape || from->size() != shape->size()) return {at.input().type};
  for (std::size_t i = 0; i < from->size(); ++i) {
    (*shape)[i] = at.symbols.product((*from)[i], (*shape)[i]);
  }
  return {at.input().type, shape};
}

Fact constant_of_shape(const Inference& at) {
  const auto* value = at.node.find<Tensor>("value");
  if (value != nullptr) return {value->type(), target_shape(at)};
  return {at.node.attributes.empty() ? DataType::float32 : DataType::undefined, target_shape(at)};
}

/// Expand, Tile and ConstantOfShape, whose last input is the shape or the repeats.
MaybeAxes spread_axes(const Inference& at) {
  const std::size_t last = at.node.inputs.size() - 1;
  const auto target = at.list(last);
  if (!target) return std::nullopt;
  const std::int64_t rank = std::max(last == 0 ? 0 : at.rank(), std::ssize(*target));
  Axes axes{{trailing(at.rank(), rank)}, {every(rank)}, true, last};
  axes.inputs.resize(last + 1);
  axes.inputs[last] = trailing(std::ssize(*target), rank);
  return axes;
}

Fact range_shape(const Inference& at) {
  const auto& limit = at.input("limit").elements;
  const bool counts = at.input("start").numbers() == Ints{0} &&
                      at.input("delta").numbers() == Ints{1} && limit && limit->size() == 1 &&
                      limit->front().is_never_negative();
  return {at.input().type, counts ? *limit : at.symbols.any_shape(1)};
}

constexpr unsigned kRearranges = kMoves | kKeepsProbabilities;

// The row proof follows Shape, Reshape and Flatten by their sizes, so they need no axes rule.
constexpr auto kReshaping = std::to_array<Operator>({
    {"Shape", "input", shape_as_list, nullptr, kBounded},
    {"Size", "input", size_shape},
    {"Reshape", "input shape", reshape_shape, nullptr, kRearranges | kShapeFromInput, "input"},
    {"Flatten", "input", flatten_shape, nullptr, kRearranges, "input"},
    {"Unsqueeze", "input axes", unsqueeze_shape, unsqueeze_axes, kRearranges | kShapeFromInput,
     "input"},
    {"Squeeze", "input axes", squeeze_shape, squeeze_axes, kRearranges | kShapeFromInput, "input"},
    {"Transpose", "input", transpose_shape, transpose_axes, kRearranges, "input"},
    {"Expand", "input shape", expand_shape, spread_axes, kMoves | kShapeFromInput, "input"},
    {"Tile", "input shape", tile_shape, spread_axes, kMoves | kShapeFromInput, "input"},
    {"ConstantOfShape", "shape", constant_of_shape, spread_axes},
    {.names = "Constant", .traits = kNotFolded},
    {"OneHot", "input", nullptr, one_hot_axes},
    {"Range", "start limit delta", range_shape},
});

}  // namespace

std::span<const Operator> reshaping_operators() { return kReshaping; }

}  // namespace ortune::ops
