#include "graph/ops/rules.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace ortune::ops {

std::optional<Sizes> Inference::list(std::size_t index) const {
  const Fact& fact = input(index);
  if (fact.rank() != 1) return std::nullopt;
  if (fact.elements) return fact.elements;
  if (fact.width() == 0 || std::cmp_greater(fact.width(), kMostElements)) return std::nullopt;
  Sizes elements(static_cast<std::size_t>(fact.width()));
  std::ranges::generate(elements, [&] { return symbols.any_integer(); });
  return elements;
}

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

Fact with_rank(const Inference& at, DataType type, std::int64_t rank) {
  return rank < 0 ? Fact{type} : Fact{type, at.symbols.any_shape(static_cast<std::size_t>(rank))};
}

Fact same_shape(const Inference& at) { return {at.input().type, at.input().shape}; }
Fact same_rank(const Inference& at) { return with_rank(at, at.input().type, at.rank()); }

Labels trailing(std::int64_t rank, std::int64_t of) {
  Labels labels(static_cast<std::size_t>(std::max<std::int64_t>(rank, 0)));
  std::iota(labels.begin(), labels.end(), static_cast<int>(of - rank));
  return labels;
}

Labels only(std::size_t axis, std::int64_t rank) {
  Labels labels(static_cast<std::size_t>(std::max<std::int64_t>(rank, 0)), kMixed);
  if (axis < labels.size()) labels[axis] = 0;
  return labels;
}

std::optional<Ints> axes_from(std::int64_t axis, std::int64_t rank) {
  const auto first = axis_index(axis, rank);
  if (!first) return std::nullopt;
  const Labels labels = trailing(rank - static_cast<std::int64_t>(*first), rank);
  return Ints(labels.begin(), labels.end());
}

MaybeAxes alike(const Inference& at, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    if (at.input(i).rank() != at.rank()) return std::nullopt;
  }
  const Labels labels = every(at.rank());
  return Axes{std::vector(count, labels), std::vector(at.node.outputs.size(), labels)};
}

MaybeAxes broadcasting(const Inference& at) {
  std::int64_t rank = 0;
  for (std::size_t i = 0; i < at.node.inputs.size(); ++i) {
    if (!at.node.input(i).empty() && at.input(i).rank() < 0) return std::nullopt;
    rank = std::max(rank, at.input(i).rank());
  }
  Axes axes{.outputs = std::vector(at.node.outputs.size(), every(rank)), .broadcasts = true};
  for (std::size_t i = 0; i < at.node.inputs.size(); ++i) {
    axes.inputs.push_back(trailing(at.input(i).rank(), rank));
  }
  return axes;
}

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

MaybeAxes reduced(const Inference& at, const std::optional<Ints>& over, bool keeps) {
  MaybeAxes axes = mixing(alike(at), over);
  if (axes && !keeps) std::erase(axes->outputs[0], kMixed);
  return axes;
}

}  // namespace ortune::ops
