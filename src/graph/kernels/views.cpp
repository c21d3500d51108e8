#include "graph/kernels/views.h"

#include <algorithm>
#include <deque>

#include "graph/kernels/kernels.h"
#include "graph/ops/rules.h"

namespace ortune {
namespace {

std::optional<Cut> slice_cut(const Facts& facts, const Node& node, const Sizes& shape) {
  const auto one = [&](const char* name, std::int64_t otherwise) -> std::optional<std::int64_t> {
    const auto list = list_of(facts, node, name);
    if (!list || list->size() > 1) return std::nullopt;
    return list->empty() ? otherwise : list->front();
  };
  const auto start = one("starts", 0);
  const auto end = one("ends", 0);
  const auto step = one("steps", 1);
  const auto axis = axis_index(one("axes", 0).value_or(INT32_MAX), std::ssize(shape));
  if (!start || !end || !step || !axis || *step < 1 || *step > 2 || !shape[*axis].is_known()) {
    return std::nullopt;
  }
  const std::int64_t first = ops::clamped(*start, shape[*axis].factor);
  const std::int64_t count = (ops::clamped(*end, shape[*axis].factor) - first + *step - 1) / *step;
  return count > 0 ? std::optional(Cut{node.input(), *axis, first, count, *step}) : std::nullopt;
}

/// Joins the runs that continue each other.
std::deque<Run> flattened(const std::vector<Runs>& axes) {
  std::deque<Run> runs;
  for (const Runs& axis : axes) {
    for (const Run& run : axis) {
      if (!runs.empty() && runs.back().over == Run::Over::columns &&
          run.over == Run::Over::columns && runs.back().stride == run.stride * run.size.factor) {
        runs.back() = {.size = {runs.back().size.factor * run.size.factor}, .stride = run.stride};
      } else {
        runs.push_back(run);
      }
    }
  }
  return runs;
}

std::optional<View> cut_view(View view, const Cut& cut, bool drops_axis) {
  Runs& axis = view.axes.at(cut.axis);
  const std::deque<Run> joined = flattened({axis});
  if (joined.size() != 1 || joined[0].over != Run::Over::columns) return std::nullopt;
  view.start += cut.start * joined[0].stride;
  axis = {{.size = {cut.count}, .stride = joined[0].stride * cut.step}};
  if (cut.count == 1) axis.clear();
  if (drops_axis) view.axes.erase(view.axes.begin() + static_cast<int>(cut.axis));
  return view;
}

std::optional<View> expanded_view(View view, const Sizes& from, const Sizes& to) {
  if (from.size() != to.size()) return std::nullopt;
  for (std::size_t i = 0; i < to.size(); ++i) {
    if (from[i] == to[i]) continue;
    if (!from[i].is(1) || !to[i].is_known() || to[i].is(0)) return std::nullopt;
    view.axes[i] = {{.size = to[i]}};
  }
  return view;
}

/// An RMSNorm of whole tokens is not a part of attention.
std::optional<View> normalised_view(Matcher& match, const Node& node) {
  const auto norm = match_norm(match, node);
  if (!norm || !norm->rms || !norm->shift.empty()) return std::nullopt;
  const Fact& input = match.facts[norm->input];
  const Node* reshape = match.editor.producer(norm->input, "Reshape");
  if (input.rank() != 4 &&
      (reshape == nullptr || match.facts[reshape->input()].width() <= input.width())) {
    return std::nullopt;
  }
  auto view = view_of(match, norm->input);
  if (!view || view->width() == 0 || view->norm || view->rotation || view->scale != 1) return {};
  view->norm = {{view->start, view->width()}, norm->gain, norm->epsilon};
  return view;
}

std::optional<View> moved_view(Matcher& match, const Node& node, const Sizes& shape) {
  auto view = view_of(match, node.input());
  if (!view) return std::nullopt;
  if (node.is("Expand")) {
    return expanded_view(*view, match.facts[node.input()].shape.value_or(Sizes()), shape);
  }
  if (!node.is("Transpose")) return reshaped_view(match, *view, shape);
  const auto order = permutation_of(node, std::ssize(view->axes));
  if (!order) return std::nullopt;
  const std::vector<Runs> before = view->axes;
  std::ranges::transform(*order, view->axes.begin(), [&](std::int64_t i) { return before[i]; });
  return view;
}

std::optional<View> traced_view(Matcher& match, const std::string& value) {
  const Node* node = match.editor.producer(value);
  const auto& shape = match.facts[value].shape;
  // What is an output, such as a KV cache, has to be computed anyway.
  if (node == nullptr || !shape || match.editor.is_output(value)) return std::nullopt;
  if (auto rotated = rotated_view(match, *node)) return rotated;
  if (node->is_any(
          {"Expand", "Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"})) {
    return moved_view(match, *node, *shape);
  }
  if (const auto cut = cut_of(match, value)) {
    const auto view = view_of(match, cut->input);
    return view ? cut_view(*view, *cut, shape->size() < view->axes.size()) : std::nullopt;
  }
  if (const auto scaled = match.scaling(node)) {
    auto view = view_of(match, scaled->value);
    if (view) view->scale *= scaled->number;
    return view;
  }
  return normalised_view(match, *node);
}

}  // namespace

std::optional<Cut> cut_of(const Matcher& match, const std::string& value) {
  const Facts& facts = match.facts;
  const Node* node = match.editor.producer(value);
  if (node == nullptr) return std::nullopt;
  const auto& shape = facts[node->input()].shape;
  if (!shape) return std::nullopt;
  if (node->is("Slice")) return slice_cut(facts, *node, *shape);
  const auto axis = axis_index(node->integer("axis", 0), std::ssize(*shape));
  if (!axis || !(*shape)[*axis].is_known()) return std::nullopt;
  Cut cut{.input = node->input(), .axis = *axis};
  if (node->is("Gather")) {
    const Ints numbers = facts[node->input("indices")].numbers().value_or(Ints());
    const auto index =
        numbers.size() == 1 ? axis_index(numbers[0], (*shape)[*axis].factor) : std::nullopt;
    if (!index) return std::nullopt;
    return Cut{node->input(), *axis, static_cast<std::int64_t>(*index), 1};
  }
  if (!node->is("Split")) return std::nullopt;
  for (const std::string& part : node->outputs) {
    const auto& sizes = facts[part].shape;
    if (!sizes || !(*sizes)[*axis].is_known() || (*sizes)[*axis].is(0)) return std::nullopt;
    cut.start += std::exchange(cut.count, (*sizes)[*axis].factor);
    if (part == value) break;
  }
  return cut;
}

std::int64_t View::width() const {
  const std::deque<Run> runs = flattened({axes.back()});
  return runs.size() == 1 && runs[0].stride == 1 ? runs[0].size.factor : 0;
}

std::optional<View> plain_view(const Matcher& match, const std::string& value) {
  const Fact& fact = match.facts[value];
  if (fact.type != DataType::float32 || !fact.shape || fact.rank() < 3) return std::nullopt;
  const Sizes& shape = *fact.shape;
  View view{.source = value, .texts = shape[0], .length = shape[1]};
  view.axes.resize(shape.size());
  if (!shape[0].is(1)) view.axes[0] = {{Run::Over::texts, shape[0]}};
  if (!shape[1].is(1)) view.axes[1] = {{Run::Over::positions, shape[1]}};
  std::int64_t stride = 1;
  for (std::size_t i = shape.size() - 1; i >= 2; --i) {
    if (!shape[i].is_known() || shape[i].is(0) || shape[i].factor > INT32_MAX / stride) return {};
    if (!shape[i].is(1)) view.axes[i] = {{.size = shape[i], .stride = stride}};
    stride *= shape[i].factor;
  }
  return view;
}

std::optional<View> view_of(Matcher& match, const std::string& value) {
  const auto traced = traced_view(match, value);
  return traced ? traced : plain_view(match, value);
}

std::optional<View> reshaped_view(Matcher& match, View view, const Sizes& shape) {
  std::deque<Run> runs = flattened(view.axes);
  view.axes.clear();
  for (const Size& size : shape) {
    Runs& axis = view.axes.emplace_back();
    for (Size covered; covered != size;) {
      if (runs.empty() || size.factor <= 0 || size.factor % covered.factor != 0) {
        return std::nullopt;
      }
      const std::int64_t missing = size.factor / covered.factor;
      Run& next = runs.front();
      if (next.over == Run::Over::columns && missing > 1 && next.size.factor > missing &&
          next.size.factor % missing == 0) {
        next.size.factor /= missing;
        axis.push_back({.size = {missing}, .stride = next.stride * next.size.factor});
      } else {
        axis.push_back(next);
        runs.pop_front();
      }
      covered = match.facts.symbols().product(covered, axis.back().size);
    }
  }
  return runs.empty() && !shape.empty() ? std::optional(view) : std::nullopt;
}

}  // namespace ortune
