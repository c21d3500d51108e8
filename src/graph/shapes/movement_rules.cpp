#include <algorithm>
#include <limits>

#include "graph/shapes/rules.h"

namespace ortune {
namespace {

/// The first input under another shape.
Fact reshaped(const Inference& at, Sizes shape) {
  const auto& elements = at.input().elements;
  const bool follow =
      elements && shape.size() <= 1 && at.symbols.product(shape).is(std::ssize(*elements));
  return {at.input().type, std::move(shape), follow ? elements : std::nullopt};
}

/// A position in a list, counted from either end, and brought into range.
std::int64_t clamped(std::int64_t position, std::int64_t length) {
  return std::clamp<std::int64_t>(position < 0 ? position + length : position, 0, length);
}

Sizes part_of(const Sizes& list, std::int64_t start, std::int64_t end) {
  start = clamped(start, std::ssize(list));
  return {list.begin() + start, list.begin() + std::max(start, clamped(end, std::ssize(list)))};
}

Fact list_fact(DataType type, Sizes elements) {
  return {type, Sizes{{std::ssize(elements)}}, std::move(elements)};
}

Fact shape_of(const Inference& at) {
  const auto& shape = at.input().shape;
  if (!shape) return {DataType::int64, any_shape(at.symbols, 1)};
  return list_fact(DataType::int64, part_of(*shape, at.node.integer("start", 0),
                                            at.node.integer("end", std::ssize(*shape))));
}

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

Fact reshape(const Inference& at) {
  const auto& from = at.input().shape;
  auto target = at.list(1);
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
    // Beside a 0, the -1 is an error. With `allowzero` it is worked out from the sizes that are
    // not.
    const bool divides = at.node.integer("allowzero", 0) == 0 || at.symbols.is_positive(given) ||
                         (from && !total.is(0) && dynamic_part(*from) == dynamic_part(*target));
    *rest = divides ? at.symbols.rest(total, given) : at.symbols.any_size();
  }
  return reshaped(at, std::move(*target));
}

Fact flatten(const Inference& at) {
  const auto& from = at.input().shape;
  if (!from) return {at.input().type, any_shape(at.symbols, 2)};
  const std::int64_t axis = at.node.integer("axis", 1);
  return {at.input().type, Sizes{at.symbols.product(part_of(*from, 0, axis)),
                                 at.symbols.product(part_of(*from, axis, std::ssize(*from)))}};
}

Fact unsqueeze(const Inference& at) {
  const auto& from = at.input().shape;
  const auto axes = list_of(at.facts, at.node, "axes", 1);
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

Fact squeeze(const Inference& at) {
  const auto& from = at.input().shape;
  const auto axes = list_of(at.facts, at.node, "axes", 1);
  const bool all = at.node.input(1).empty() && !at.node.attributes.contains("axes");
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

Fact transpose(const Inference& at) {
  const Fact& input = at.input();
  const auto order = permutation_of(at.node, input.rank());
  if (!order || !input.shape) return {input.type};
  Sizes shape;
  for (const std::int64_t axis : *order) shape.push_back((*input.shape)[axis]);
  return {input.type, shape};
}

Fact gather(const Inference& at) {
  const Fact& data = at.input(0);
  const Fact& indices = at.input(1);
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

Fact gather_slices(const Inference& at) {
  const Fact& data = at.input(0);
  const Fact& indices = at.input(1);
  if (!data.shape || !indices.shape || indices.width() == 0) return {data.type};
  Sizes shape = part_of(*indices.shape, 0, -1);
  const std::int64_t used = at.node.integer("batch_dims", 0) + indices.width();
  std::ranges::move(part_of(*data.shape, used, data.rank()), std::back_inserter(shape));
  return {data.type, shape};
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

Fact concat(const Inference& at) {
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

Fact slice(const Inference& at) {
  const Fact& data = at.input();
  if (!data.shape) return {data.type};
  const auto starts = at.list(1);
  const auto ends = at.list(2);
  const auto axes = list_of(at.facts, at.node, "axes", 3);
  const auto steps = list_of(at.facts, at.node, "steps", 4);
  if (!starts || !ends || !axes || !steps || starts->size() != ends->size()) {
    return {data.type, any_shape(at.symbols, data.shape->size())};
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

std::optional<Sizes> shape_from(const Inference& at, std::size_t input) {
  auto shape = at.list(input);
  if (!shape) return std::nullopt;
  for (Size& size : *shape) {
    if (!size.is_never_negative()) size = at.symbols.any_size();
  }
  return shape;
}

Fact expand(const Inference& at) {
  const auto& from = at.input().shape;
  const auto target = shape_from(at, 1);
  if (!from || !target) return {at.input().type};
  return {at.input().type, broadcast(at.symbols, *from, *target)};
}

Fact tile(const Inference& at) {
  const auto& from = at.input().shape;
  auto shape = shape_from(at, 1);
  if (!from || !shape || from->size() != shape->size()) return {at.input().type};
  for (std::size_t i = 0; i < from->size(); ++i) {
    (*shape)[i] = at.symbols.product((*from)[i], (*shape)[i]);
  }
  return {at.input().type, shape};
}

Fact filled(const Inference& at) {
  const auto* value = at.node.find<Tensor>("value");
  if (value != nullptr) return {value->type(), shape_from(at, 0)};
  return {at.node.attributes.empty() ? DataType::float32 : DataType::undefined, shape_from(at, 0)};
}

std::vector<Fact> split(const Inference& at) {
  const Fact& input = at.input();
  std::vector<Fact> parts(at.node.outputs.size(), {input.type});
  const auto axis = axis_index(at.node.integer("axis", 0), input.rank());
  const Ints sizes = list_of(at.facts, at.node, "split", 1).value_or(Ints());
  for (std::size_t i = 0; input.shape && axis && i < parts.size(); ++i) {
    Sizes shape = *input.shape;
    shape[*axis] = i < sizes.size() && sizes[i] >= 0 ? Size{sizes[i]} : at.symbols.any_size();
    parts[i].shape = std::move(shape);
  }
  return parts;
}

}  // namespace

std::vector<Fact> infer_movement(const Inference& at) {
  const Node& node = at.node;
  if (node.is("Identity")) return {at.input()};
  if (node.is("Shape")) return {shape_of(at)};
  if (node.is("Reshape")) return {reshape(at)};
  if (node.is("Unsqueeze")) return {unsqueeze(at)};
  if (node.is("Squeeze")) return {squeeze(at)};
  if (node.is("Transpose")) return {transpose(at)};
  if (node.is("Gather")) return {gather(at)};
  if (node.is("GatherElements")) return {{at.input().type, at.input(1).shape}};
  if (node.is("GatherND")) return {gather_slices(at)};
  if (node.is("Flatten")) return {flatten(at)};
  if (node.is("Concat")) return {concat(at)};
  if (node.is("Slice")) return {slice(at)};
  if (node.is("Expand")) return {expand(at)};
  if (node.is("Tile")) return {tile(at)};
  if (node.is("ConstantOfShape")) return {filled(at)};
  if (node.is("Split")) return split(at);
  return {};
}

}  // namespace ortune
