#include "graph/gpu/rotation.h"

#include <algorithm>

#include "graph/gpu/projections.h"

namespace ortune {
namespace {

bool constant_repeats(const Tensor& table, bool interleaved) {
  const auto values = table.data<float>();
  const auto half = static_cast<std::size_t>(table.shape().back() / 2);
  for (std::size_t row = 0; row < values.size(); row += 2 * half) {
    for (std::size_t i = 0; i < half; ++i) {
      const std::size_t first = row + (interleaved ? 2 * i : i);
      if (values[first] != values[first + (interleaved ? 1 : half)]) return false;
    }
  }
  return true;
}

/// Whether the two halves of its last axis are the same value.
bool is_doubled(const Matcher& match, const Node* node) {
  if (node == nullptr) return false;
  if (node->is_any({"Expand", "Tile"})) {
    return 2 * match.facts[node->input()].width() == match.facts[node->output()].width();
  }
  return node->is("Concat") && node->inputs.size() == 2 && node->input(0) == node->input(1) &&
         match.is_last_axis(node->integer("axis", 0), node->output());
}

/// The input whose rows the node maps column by column, or only rearranges; empty if none.
std::string same_columns(const Matcher& match, const Node& node) {
  if (const auto scaled = match.scaling(&node)) return scaled->value;
  const Fact& input = match.facts[node.input()];
  const bool keeps_rows =
      node.is_any({"Cast", "Cos", "Expand", "Identity", "Reshape", "Sin", "Slice", "Squeeze",
                   "Tile", "Unsqueeze"}) ||
      (node.is("Gather") && !match.is_last_axis(node.integer("axis", 0), node.input())) ||
      (node.is("Transpose") &&
       permutation_of(node, input.rank()).value_or(Ints{-2}).back() == input.rank() - 1);
  return keeps_rows && input.width() == match.facts[node.output()].width() ? node.input() : "";
}

/// Whether a table with a column for each member of a pair has the same number in both.
bool repeats_by_pair(const Matcher& match, std::string table, bool interleaved) {
  while (const Node* node = match.editor.producer(table)) {
    if (!interleaved && is_doubled(match, node)) return true;
    if (interleaved && node->is("Reshape") && match.facts[node->input()].width() == 2) {
      return is_doubled(match, match.editor.producer(node->input()));
    }
    table = same_columns(match, *node);
  }
  const auto constant = match.editor.constant(table, DataType::float32);
  return constant && constant_repeats(*constant, interleaved);
}

}  // namespace

std::optional<RotaryLayout> rotary_layout(const Matcher& match, const RotaryTables& tables,
                                          std::int64_t heads, std::int64_t width) {
  const std::int64_t columns = match.facts[tables.cosines].width();
  if (!tables.by_pair &&
      (columns % 2 != 0 || !repeats_by_pair(match, tables.cosines, tables.interleaved) ||
       !repeats_by_pair(match, tables.sines, tables.interleaved))) {
    return std::nullopt;
  }
  RotaryLayout layout{.order = column_range(0, width),
                      .pairs = tables.by_pair ? columns : columns / 2,
                      .interleaved = tables.interleaved};
  if (2 * layout.pairs != width) return layout;
  // CUDA starts a block of threads for each head of each token, which costs more than the rotation.
  // With the members of each pair side by side, several heads can pass for one.
  constexpr std::int64_t kBlock = 256;
  for (std::int64_t count = 2; count * width <= kBlock; ++count) {
    if (heads % count == 0) layout.joined = count;
  }
  if (layout.joined == 1 || layout.interleaved) return layout;
  layout.interleaved = true;
  for (std::int64_t& column : layout.order) column = (column % 2 * layout.pairs) + (column / 2);
  return layout;
}

std::vector<std::string> RotationWriter::operands(const std::string& value,
                                                  const RotaryTables& tables,
                                                  const RotaryLayout& layout) const {
  const NodeBuilder make{match_.editor, tables.cosines + "/rotary"};
  const Fact& fact = match_.facts[tables.cosines];
  Ints columns = column_range(0, layout.joined * layout.pairs);
  for (std::int64_t& each : columns) {
    each = each % layout.pairs * (tables.interleaved && !tables.by_pair ? 2 : 1);
  }
  const auto matrix = [&](const std::string& table) {
    std::string rows = make.add("Reshape", {table, make.list({-1, fact.width()})});
    if (columns == column_range(0, fact.width())) return rows;
    return make.add("Gather", {rows, make.list(columns)}, {{"axis", std::int64_t{1}}});
  };
  std::vector result{tables.positions, matrix(tables.cosines), matrix(tables.sines)};
  if (!tables.positions.empty()) return result;

  const Sizes shape = fact.shape.value_or(Sizes());
  if (shape.size() < 3 || shape[0].is(1) ||
      (shape.size() == 3 && tables.head_axis == std::int64_t{-2})) {
    result[0] = make.list({0});  // All texts start at the first row.
    return result;
  }
  const auto number = [&](std::int64_t each) { return make.constant(scalar_of(each)); };
  const std::string sizes = make.add("Shape", {value});
  const std::string count = make.add("Gather", {make.add("Shape", {result[1]}), number(0)});
  const std::string by_text = make.add(
      "Reshape", {make.add("Range", {number(0), count, number(1)}),
                  make.add("Concat", {make.list({-1}), make.add("Gather", {sizes, make.list({1})})},
                           {{"axis", std::int64_t{0}}})});
  result[0] = make.add("Expand", {by_text, make.add("Gather", {sizes, make.list({0, 1})})});
  return result;
}

std::string RotationWriter::rotated(const NodeBuilder& make, const std::string& value,
                                    std::int64_t heads, const RotaryTables& tables,
                                    const RotaryLayout& layout) {
  std::vector<std::string>& shared = made_[{tables, layout.joined}];
  if (shared.empty()) shared = operands(value, tables, layout);
  Node node{.op = "RotaryEmbedding",
            .domain = kMicrosoft,
            .inputs = {value, shared[0], shared[1], shared[2]},
            .attributes = {{"interleaved", std::int64_t{layout.interleaved ? 1 : 0}},
                           {"num_heads", heads / layout.joined}}};
  if (2 * layout.pairs < std::ssize(layout.order)) {
    node.attributes["rotary_embedding_dim"] = 2 * layout.pairs;
  }
  return make.add(std::move(node));
}

}  // namespace ortune
