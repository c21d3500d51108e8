// The spellings of rotary position embeddings (RoPE).

#include <algorithm>

#include "graph/kernels/views.h"

namespace ortune {
namespace {

/// The first and the second members of all pairs.
struct Pairs {
  std::string first;
  std::string second;
  bool interleaved = false;
};

const Node* last_axis_concat(const Matcher& match, const std::string& value) {
  const Node* node = match.editor.producer(value, "Concat");
  return node != nullptr && node->inputs.size() == 2 &&
                 match.is_last_axis(node->integer("axis", 1), value)
             ? node
             : nullptr;
}

/// From `concat(first, second)` or `flatten(stack(first, second))`.
std::optional<Pairs> pairs_in(const Matcher& match, const std::string& value) {
  if (const Node* halves = last_axis_concat(match, value)) {
    return Pairs{halves->input(0), halves->input(1)};
  }
  const Node* flatten = match.editor.producer(value, "Reshape");
  const Node* stack = flatten == nullptr ? nullptr : last_axis_concat(match, flatten->input());
  if (stack == nullptr || match.facts[stack->output()].width() != 2) return std::nullopt;
  const Node* first = match.editor.producer(stack->input(0), "Unsqueeze");
  const Node* second = match.editor.producer(stack->input(1), "Unsqueeze");
  if (first == nullptr || second == nullptr) return std::nullopt;
  Sizes shape = match.facts[first->input()].shape.value_or(Sizes{{0}});
  if (shape.empty() || shape != match.facts[second->input()].shape) return std::nullopt;
  shape.back().factor *= 2;
  if (shape != match.facts[value].shape) return std::nullopt;
  return Pairs{first->input(), second->input(), true};
}

/// The view that the members of the pairs were taken from.
std::optional<View> whole_of(Matcher& match, const Pairs& pairs) {
  auto first = view_of(match, pairs.first);
  auto second = view_of(match, pairs.second);
  if (!first || !second || first->axes.back().size() != 1) return std::nullopt;
  const Run run = first->axes.back()[0];
  second->start -= pairs.interleaved ? 1 : run.size.factor;
  if (first != second || run.stride != (pairs.interleaved ? 2 : 1)) return std::nullopt;
  first->axes.back() = {{.size = {2 * run.size.factor}, .stride = 1}};
  return first;
}

/// Whether the table varies only by text, position and column. Finds its axis for the heads.
bool fits_table(const Matcher& match, const View& view, const std::string& table,
                RotaryTables& tables) {
  const Fact& fact = match.facts[table];
  if (!fact.shape || view.axes.size() != 4 || fact.rank() > 4 ||
      fact.width() * (tables.by_pair ? 2 : 1) != view.width()) {
    return false;
  }
  const auto is_only = [&](std::size_t axis, Run::Over over) {
    return view.axes[axis].size() == 1 && view.axes[axis][0].over == over;
  };
  const std::size_t heads = is_only(1, Run::Over::positions) ? 2 : 1;
  if (!is_only(3 - heads, Run::Over::positions) ||
      (!view.axes[0].empty() && !is_only(0, Run::Over::texts))) {
    return false;
  }
  Sizes shape = *fact.shape;
  shape.insert(shape.begin(), 4 - shape.size(), Size{1});
  if (4 - std::ssize(*fact.shape) <= static_cast<int>(heads)) {
    tables.head_axis = static_cast<int>(heads) - 4;
  }
  return shape[heads].is(1) && shape[3 - heads] == view.length &&
         (shape[0].is(1) || shape[0] == view.texts);
}

std::optional<View> with_tables(const Matcher& match, std::optional<View> view,
                                RotaryTables tables) {
  if (!view || view->rotation ||
      match.facts[tables.cosines].shape != match.facts[tables.sines].shape ||
      !fits_table(match, *view, tables.cosines, tables)) {
    return std::nullopt;
  }
  view->rotation = {{view->start, view->width()}, std::move(tables)};
  return view;
}

using Factors = std::pair<std::string, std::string>;

/// The operands of a Mul, in both orders.
std::vector<Factors> factors_of(const Matcher& match, const std::string& value) {
  const Node* node = match.editor.producer(value, "Mul");
  if (node == nullptr) return {};
  return {{node->input(0), node->input(1)}, {node->input(1), node->input(0)}};
}

/// `x * cos + pairs(-second, first) * sin`.
std::optional<View> from_turned(Matcher& match, const Node& sum) {
  for (std::size_t i = 0; i < 2; ++i) {
    for (const auto& [turned, sines] : factors_of(match, sum.input(i))) {
      const auto pairs = pairs_in(match, turned);
      const Node* negated = pairs ? match.editor.producer(pairs->first, "Neg") : nullptr;
      if (!pairs || negated == nullptr) continue;
      const auto whole = whole_of(match, {pairs->second, negated->input(), pairs->interleaved});
      for (const auto& [x, cosines] : factors_of(match, sum.input(1 - i))) {
        if (!whole || whole != view_of(match, x)) continue;
        return with_tables(match, whole,
                           {.cosines = cosines, .sines = sines, .interleaved = pairs->interleaved});
      }
    }
  }
  return std::nullopt;
}

/// `pairs(a * cos - b * sin, a * sin + b * cos)`.
std::optional<View> from_complex_product(Matcher& match, const Pairs& result) {
  const Node* real = match.editor.producer(result.first, "Sub");
  const Node* imaginary = match.editor.producer(result.second, "Add");
  if (real == nullptr || imaginary == nullptr) return std::nullopt;
  const auto has_term = [&](const Factors& term) {
    return std::ranges::any_of(imaginary->inputs, [&](const std::string& each) {
      return std::ranges::count(factors_of(match, each), term) > 0;
    });
  };
  for (const auto& [a, cosines] : factors_of(match, real->input(0))) {
    for (const auto& [b, sines] : factors_of(match, real->input(1))) {
      if (!has_term({a, sines}) || !has_term({b, cosines})) continue;
      auto view = with_tables(
          match, whole_of(match, {a, b, result.interleaved}),
          {.cosines = cosines, .sines = sines, .interleaved = result.interleaved, .by_pair = true});
      if (view) return view;
    }
  }
  return std::nullopt;
}

/// `concat(rope(x[..., :n]), x[..., n:])`.
std::optional<View> from_partial(Matcher& match, const Pairs& parts) {
  auto rotated = view_of(match, parts.first);
  const auto rest = rotated && rotated->rotation ? view_of(match, parts.second) : std::nullopt;
  if (!rotated || !rotated->rotation || !rest || rest->width() == 0 ||
      !rotated->rotation->covers(rotated->start, rotated->width())) {
    return std::nullopt;
  }
  View expected = *rotated;
  expected.start += rotated->width();
  expected.axes.back() = rest->axes.back();
  expected.rotation.reset();
  if (expected != *rest) return std::nullopt;
  rotated->rotation->width += rest->width();
  rotated->axes.back() = {{.size = {rotated->rotation->width}, .stride = 1}};
  return rotated;
}

/// ONNX Runtime's own operator, or that of opset 23.
std::optional<View> from_operator(Matcher& match, const Node& node) {
  const RotaryTables tables{.cosines = node.input("cosines"),
                            .sines = node.input("sines"),
                            .positions = node.input("positions"),
                            .interleaved = node.integer("interleaved", 0) != 0,
                            .by_pair = true};
  auto view = view_of(match, node.input());
  const Fact& table = match.facts[tables.cosines];
  if (!view || view->rotation || view->width() == 0 || table.type != DataType::float32 ||
      table.width() == 0 || table.rank() != (tables.positions.empty() ? 3 : 2) ||
      (!tables.positions.empty() && match.facts[tables.positions].rank() != 2) ||
      node.real("scale", 1) != 1 || node.integer("is_packed_batching", 0) != 0) {
    return std::nullopt;
  }
  const bool by_head = view->axes.size() == 4;
  const std::int64_t heads = node.integer("num_heads", 0);
  std::int64_t width = view->width();
  if (!by_head) width = heads > 0 ? width / heads : 2 * table.width();
  const std::int64_t rotated = node.integer("rotary_embedding_dim", 0);
  if ((rotated > 0 ? rotated : width) != 2 * table.width() ||
      view->axes[by_head ? 2 : 1] != Runs{{Run::Over::positions, view->length}}) {
    return std::nullopt;
  }
  view->rotation = {{view->start, width}, tables};
  return view;
}

}  // namespace

std::optional<View> rotated_view(Matcher& match, const Node& node) {
  if (node.is("RotaryEmbedding") || node.is("RotaryEmbedding", kMicrosoft)) {
    return from_operator(match, node);
  }
  if (node.is("Add")) return from_turned(match, node);
  const auto pairs = pairs_in(match, node.output());
  if (!pairs) return std::nullopt;
  const auto whole = from_complex_product(match, *pairs);
  return whole || pairs->interleaved ? whole : from_partial(match, *pairs);
}

}  // namespace ortune
