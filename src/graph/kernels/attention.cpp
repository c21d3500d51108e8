#include <cmath>

#include "base/panels.h"
#include "graph/kernels/kernels.h"

namespace ortune {
namespace {

struct Columns {
  std::string value;
  std::int64_t start = 0;
};

/// Reads a part of a Split where it lies, so that it need not be copied out.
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
         sum->integer("keepdims", 1) == 1 && list_of(match.facts, *sum, "axes", 1) == Ints{1};
}

/// The node that puts that in the place of the NaN of a row that is all masked, if there is one.
Node* nan_filter(const Matcher& match, const Node& attention) {
  const std::string& context = attention.output();
  const std::vector<Node*> users = match.editor.consumers(context);
  if (users.size() != 2 || match.editor.is_output(context)) return nullptr;
  Node* where = users[users[0]->is("Where") ? 0 : 1];
  const Node* test = match.editor.producer(where->input(), "IsNaN");
  return where->is("Where") && test != nullptr && test->input() == context &&
                 match.editor.sole_consumer(test->output()) == where &&
                 is_idle_context(match, where->input(1), attention.input(2)) &&
                 where->input(2) == context
             ? where
             : nullptr;
}

}  // namespace

void take_attention(Matcher& match, Node& node) {
  if (!node.is("MultiHeadAttention", kMicrosoft) || node.outputs.size() != 1 ||
      node.inputs.size() > 6 || !node.input(3).empty() || !node.input(4).empty() ||
      node.integer("unidirectional", 0) != 0) {
    return;
  }
  const std::int64_t width = match.facts[node.input()].width();
  const std::int64_t heads = node.integer("num_heads", 0);
  for (std::size_t i = 0; i < 3; ++i) {
    const Fact& fact = match.facts[node.input(i)];
    if (fact.type != DataType::float32 || fact.rank() != 3 || fact.width() != width) return;
  }
  if (width == 0 || heads <= 0) return;

  Editor& editor = match.editor;
  const auto biased = match.with_vector(editor.producer(node.input()), "Add");
  const Columns queries = columns_of(match, biased ? biased->value : node.input());
  const Columns keys = columns_of(match, node.input(1));
  const Columns values = columns_of(match, node.input(2));
  float scale = node.real("scale", 0);
  if (scale == 0) scale = std::sqrt(static_cast<float>(heads) / static_cast<float>(width));
  Node* filter = nan_filter(match, node);
  Node fused{.op = "Attention",
             .domain = kKernelDomain,
             .inputs = {queries.value, keys.value, values.value,
                        biased ? biased->name : no_operand(editor),
                        node.input(5).empty() ? no_operand(editor) : node.input(5),
                        no_operand(editor, DataType::int32)},
             .attributes = {{"heads", heads},
                            {"columns", width},
                            {"scale", scale},
                            {"query_start", queries.start},
                            {"key_start", keys.start},
                            {"value_start", values.start},
                            {"zero_nan", std::int64_t{filter == nullptr ? 0 : 1}}}};
  editor.replace(filter == nullptr ? node : *filter, std::move(fused));
}

}  // namespace ortune
