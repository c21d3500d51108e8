#include <cmath>

#include "graph/kernels/kernels.h"

namespace ortune {
namespace {

struct Columns {
  std::string value;
  std::int64_t start = 0;
};

/// Reads an output of a Split from the Split's input, which saves the copy.
Columns columns_of(const Matcher& match, const std::string& value) {
  const Node* split = match.editor.producer(value, "Split");
  if (split == nullptr || !match.is_last_axis(split->integer("axis", 0), split->input())) {
    return {value};
  }
  std::int64_t start = 0;
  for (std::size_t i = 0; split->outputs[i] != value; ++i) {
    const std::int64_t width = match.facts[split->outputs[i]].width();
    if (width == 0) return {value};
    start += width;
  }
  return {split->input(), start};
}

/// Whether `value` is `0 * sum(values)` over the keys: what weights of zero give.
bool is_idle_context(const Matcher& match, const std::string& value, const std::string& values) {
  const auto zeroed = match.with_number(match.editor.producer(value), "Mul");
  const Node* sum = zeroed ? match.editor.producer(zeroed->value, "ReduceSum") : nullptr;
  return zeroed && zeroed->number == 0 && sum != nullptr && sum->input() == values &&
         sum->integer("keepdims", 1) == 1 && list_of(match.facts, *sum, "axes") == Ints{1};
}

}  // namespace

MatchResult take_attention(Matcher& match, Node& node) {
  if (!node.is("MultiHeadAttention", kMicrosoft)) return {};
  if (node.outputs.size() != 1 || node.inputs.size() > node.position("past") ||
      !node.input("bias").empty() || !node.input("mask").empty() ||
      node.integer("unidirectional", 0) != 0) {
    return MatchResult::miss(
        "the node has a KV cache, a packed bias or a mask input, or is causal");
  }
  const std::int64_t width = match.facts[node.input("query")].width();
  const std::int64_t heads = node.integer("num_heads", 0);
  for (const std::string_view operand : {"query", "key", "value"}) {
    const Fact& fact = match.facts[node.input(operand)];
    if (fact.type != DataType::float32 || fact.rank() != 3 || fact.width() != width || width == 0 ||
        heads <= 0) {
      return MatchResult::miss("queries, keys and values are not float32 of one known width");
    }
  }

  Editor& editor = match.editor;
  const auto biased = match.with_vector(editor.producer(node.input("query")), "Add");
  const Columns queries = columns_of(match, biased ? biased->value : node.input("query"));
  const Columns keys = columns_of(match, node.input("key"));
  const Columns values = columns_of(match, node.input("value"));
  float scale = node.real("scale", 0);
  if (scale == 0) scale = std::sqrt(static_cast<float>(heads) / static_cast<float>(width));
  Node* filter = match.nan_replacement(node.output());
  const bool zero_nan =
      filter != nullptr && is_idle_context(match, filter->input("if_true"), node.input("value"));
  Node& last = zero_nan ? *filter : node;
  const Operands inputs{{"query", queries.value},
                        {"key", keys.value},
                        {"value", values.value},
                        {"query_bias", biased ? biased->name : ""},
                        {"score_bias", node.input("attention_bias")}};
  editor.replace(last, fused_node(editor, fused::kAttention, inputs, {{"output", last.output()}},
                                  {.columns = width,
                                   .heads = heads,
                                   .query_start = queries.start,
                                   .key_start = keys.start,
                                   .value_start = values.start,
                                   .zero_nan = zero_nan ? 1 : 0,
                                   .scale = scale}));
  return MatchResult::hit();
}

}  // namespace ortune
