// Operators that pick, cut, join or pad along axes.

#include <algorithm>
#include <array>
#include <limits>

#include "graph/ops/rules.h"
#include "graph/passes/match.h"

namespace ortune::ops {
namespace {

Fact gather_shape(const Inference& at) {
  const Fact& data = at.input();
  const Fact& indices = at.input("indices");
  const auto axis = axis_index(at.node.integer("axis", 0), data.rank());
  if (!data.shape || !indices.shape || !axis) return {data.type};
  Sizes shape = *data.shape;
  const auto place = shape.erase(shape.begin() + static_cast<int>(*axis));
  shape.insert(place, indices.shape->begin(), indices.shape->end());
  const auto numbers = indices.numbers();
  if (!data.elements || !numbers) return {data.type, shape};
  Sizes elements;
  for (const std::int64_t number : *numbers) {
    const auto index = axis_index(number, std::ssize(*data.elements));
    if (!index) return {data.type, shape};
    elements.push_back((*data.elements)[*index]);
  }
  return {data.type, shape, elements};
}

MaybeAxes gather_axes(const Inference& at) {
  const auto axis = axis_index(at.node.integer("axis", 0), at.rank());
  if (!axis || at.input("indices").rank() < 0) return std::nullopt;
  Labels data = every(at.rank());
  const Labels indices =
      trailing(at.input("indices").rank(), at.rank() + at.input("indices").rank());
  Labels result = data;
  const auto place = result.erase(result.begin() + static_cast<int>(*axis));
  result.insert(place, indices.begin(), indices.end());
  data[*axis] = kMixed;
  return Axes{{data, indices}, {result}};
}

Fact gather_nd_shape(const Inference& at) {
  const Fact& data = at.input();
  const Fact& indices = at.input("indices");
  if (!data.shape || !indices.shape || indices.width() == 0) return {data.type};
  Sizes shape = part_of(*indices.shape, 0, -1);
  const std::int64_t used = at.node.integer("batch_dims", 0) + indices.width();
  std::ranges::move(part_of(*data.shape, used, data.rank()), std::back_inserter(shape));
  return {data.type, shape};
}

Fact gather_elements_shape(const Inference& at) {
  return {at.input().type, at.input("indices").shape};
}
Fact non_zero_shape(const Inference& at) { return with_rank(at, DataType::int64, 2); }

/// Like across_axis(), for an operator whose inputs all have the same axes.
template <std::int64_t kDefault>
MaybeAxes all_across(const Inference& at) {
  return mixing(alike(at, at.node.inputs.size()), Ints{at.node.integer("axis", kDefault)});
}

/// An axis along which the parts are not joined. ONNX Runtime does not check that of an empty part.
Size shared_size(Symbols& symbols, const std::vector<Sizes>& parts, std::size_t axis) {
  const Size& first = parts[0][axis];
  for (const Sizes& part : parts) symbols.note_equal(first, part[axis]);
  for (const Sizes& part : parts) {
    if (symbols.is_positive(symbols.product(part))) return part[axis];
  }
  const auto agrees = [&](const Sizes& part) { return part[axis] == first; };
  return std::ranges::all_of(parts, agrees) ? first : symbols.any_size();
}

Fact concat_shape(const Inference& at) {
  const Fact& first = at.input();
  const auto axis = axis_index(at.node.integer("axis", 1), first.rank());
  if (!first.shape || !axis) return {first.type};
  Sizes shape = *first.shape;
  shape[*axis] = {0};
  Sizes elements;
  std::vector<Sizes> parts;
  for (std::size_t i = 0; i < at.node.inputs.size(); ++i) {
    const auto& part = at.input(i).shape;
    if (!part || part->size() != shape.size()) return {first.type};
    shape[*axis] = at.symbols.sum(shape[*axis], (*part)[*axis]);
    std::ranges::move(at.list(i).value_or(Sizes()), std::back_inserter(elements));
    parts.push_back(*part);
  }
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (i != *axis) shape[i] = shared_size(at.symbols, parts, i);
  }
  const bool follow = (first.type == DataType::int64 || first.type == DataType::int32) &&
                      shape == Sizes{{std::ssize(elements)}} && elements.size() <= kMostElements;
  return follow ? list_fact(first.type, std::move(elements)) : Fact{first.type, shape};
}

Size sliced(Symbols& symbols, const Size& size, const Size& start, const Size& end) {
  if (size.is_known() && start.is_known() && end.is_known()) {
    const auto count = clamped(end.factor, size.factor) - clamped(start.factor, size.factor);
    return {std::max<std::int64_t>(0, count)};
  }
  if (!start.is(0) || !end.is_never_negative()) return symbols.any_size();
  if (end == size || end.is(std::numeric_limits<std::int64_t>::max())) return size;
  return size.is_known() && size.factor > 1 ? symbols.capped(end, size.factor) : symbols.any_size();
}

Fact slice_shape(const Inference& at) {
  const Fact& data = at.input();
  if (!data.shape) return {data.type};
  const auto starts = at.list("starts");
  const auto ends = at.list("ends");
  const auto axes = at.integers("axes");
  const auto steps = at.integers("steps");
  if (!starts || !ends || !axes || !steps || starts->size() != ends->size()) {
    return {data.type, at.symbols.any_shape(data.shape->size())};
  }
  Sizes shape = *data.shape;
  for (std::size_t i = 0; i < starts->size(); ++i) {
    const auto axis = axis_index(i < axes->size() ? (*axes)[i] : static_cast<int>(i), data.rank());
    if (!axis) return {data.type};
    const Size& start = (*starts)[i];
    const Size& end = (*ends)[i];
    const bool unit = i >= steps->size() || (*steps)[i] == 1;
    if (unit && data.elements && start.is_known() && end.is_known()) {
      return list_fact(data.type, part_of(*data.elements, start.factor, end.factor));
    }
    shape[*axis] = unit ? sliced(at.symbols, shape[*axis], start, end) : at.symbols.any_size();
  }
  return {data.type, shape};
}

/// From the attribute of old opsets, or from the input.
std::optional<Sizes> slice_bounds(const Inference& at, std::string_view name) {
  const auto* numbers = at.node.find<Ints>(name);
  return numbers == nullptr ? at.list(name) : sizes_of(*numbers);
}

MaybeAxes slice_axes(const Inference& at) {
  // Exporters write "to the end" as the largest integer of either width.
  constexpr std::int64_t kEnd = std::numeric_limits<std::int32_t>::max();
  const auto starts = slice_bounds(at, "starts");
  const auto ends = slice_bounds(at, "ends");
  const auto listed = at.integers("axes");
  const auto steps = at.integers("steps");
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
  axes.sizes = at.node.position("ends");
  axes.changes = std::move(changes);
  return mixing(std::move(axes), changed);
}

std::vector<Fact> split_shapes(const Inference& at) {
  const Fact& input = at.input();
  std::vector<Fact> parts(at.node.outputs.size(), {input.type});
  const auto axis = axis_index(at.node.integer("axis", 0), input.rank());
  Ints sizes = at.integers("split").value_or(Ints());
  if (input.shape && axis && !at.has("split") && sizes.empty()) {
    const Size& whole = (*input.shape)[*axis];
    if (whole.is_known() && whole.factor % std::ssize(parts) == 0) {
      sizes.assign(parts.size(), whole.factor / std::ssize(parts));
    }
  }
  for (std::size_t i = 0; input.shape && axis && i < parts.size(); ++i) {
    Sizes shape = *input.shape;
    shape[*axis] = i < sizes.size() && sizes[i] >= 0 ? Size{sizes[i]} : at.symbols.any_size();
    parts[i].shape = std::move(shape);
  }
  return parts;
}

Positions split_tokens(const Matcher& match, const Node& node) {
  return match.is_last_axis(node.integer("axis", 0), node.input()) ? Positions{0} : Positions();
}

Fact pad_shape(const Inference& at) {
  const Fact& input = at.input();
  const auto pads = at.integers("pads");
  if (!input.shape || !pads || at.has("axes") || std::ssize(*pads) != 2 * input.rank() ||
      std::ranges::any_of(*pads, [](std::int64_t each) { return each < 0; })) {
    return same_rank(at);
  }
  Sizes shape = *input.shape;
  for (std::size_t i = 0; i < pads->size(); ++i) {
    Size& size = shape[i % shape.size()];
    size = at.symbols.sum(size, {(*pads)[i]});
  }
  return {input.type, shape};
}

MaybeAxes pad_axes(const Inference& at) {
  const auto pads = at.integers("pads");
  const auto listed = at.has("axes") ? at.input("axes").numbers() : axes_from(0, at.rank());
  if (!pads || !listed || pads->size() != 2 * listed->size()) return std::nullopt;
  Ints changed;
  for (std::size_t i = 0; i < listed->size(); ++i) {
    if ((*pads)[i] != 0 || (*pads)[i + listed->size()] != 0) changed.push_back((*listed)[i]);
  }
  return mixing(alike(at), changed);
}

/// Empty if the node is given sizes instead, or if its scales are not constant.
std::vector<double> scales_of(const Inference& at) {
  if (const auto* given = at.node.find<std::vector<float>>("scales")) {
    return {given->begin(), given->end()};
  }
  // Before opset 11 there is no `roi`, so the scales come second.
  const auto scales =
      at.editor.constant(at.node.inputs.size() == 2 ? at.node.input(1) : at.node.input("scales"));
  return scales ? scales->to_doubles() : std::vector<double>();
}

MaybeAxes resize_axes(const Inference& at) {
  const auto& shape = at.input().shape;
  if (!shape || at.node.attributes.contains("axes") ||
      at.node.text("coordinate_transformation_mode", "").starts_with("tf_") ||
      at.node.text("keep_aspect_ratio_policy", "stretch") != "stretch") {
    return std::nullopt;
  }
  const std::vector<double> scales = scales_of(at);
  const Sizes sizes = at.list("sizes").value_or(Sizes());
  // Interpolation reads its neighbours even with a weight of zero, which would spread a NaN.
  const bool nearest = at.node.text("mode", "nearest") == "nearest";
  Axes axes{{every(at.rank())}, {every(at.rank())}};
  axes.sizes = at.node.position("sizes");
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

constexpr unsigned kSelects = kMoves | kKeepsProbabilities;

constexpr auto kIndexing = std::to_array<Operator>({
    {"Gather", "input indices", gather_shape, gather_axes, kSelects, "input"},
    {"GatherElements", "input indices", gather_elements_shape, all_across<0>, kMoves, "input"},
    {"GatherND", "input indices", gather_nd_shape, nullptr, kMoves, "input"},
    {"ScatterElements", "input", same_shape, all_across<0>},
    {"ScatterND", "input", same_shape},
    {"NonZero", "input", non_zero_shape},
    {"Concat", "input", concat_shape, all_across<1>, kMoves | kJoinsProbabilities | kHasInt8Form,
     kAll},
    {"Slice", "input starts ends axes steps", slice_shape, slice_axes, kSelects | kShapeFromInput,
     "input"},
    {"Split", "input split", split_shapes, across_axis<0>, kSelects | kShapeFromInput, "input",
     split_tokens},
    {"Pad", "input pads value axes", pad_shape, pad_axes, kMoves | kShapeFromInput, "input value"},
    {"Resize", "input roi scales sizes", same_rank, resize_axes, 0, "input"},
    {"Upsample", "input roi scales sizes", same_rank, resize_axes},
    {.names = "SplitToSequence", .traits = kContainer | kShapeFromInput},
    {.names =
         "ConcatFromSequence Optional OptionalGetElement OptionalHasElement ReverseSequence "
         "SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength",
     .traits = kContainer},
});

}  // namespace

std::span<const Operator> indexing_operators() { return kIndexing; }

}  // namespace ortune::ops
