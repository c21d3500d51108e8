#include "graph/shapes/from_sizes.h"

#include <algorithm>
#include <set>

#include "graph/passes/fold.h"
#include "ortune/error.h"

namespace ortune {
namespace {

/// Whether all paths up from the value end at a constant or at a Shape node.
bool is_closed(const Editor& editor, const std::string& value, std::set<std::string>& seen) {
  constexpr std::size_t kMostValues = 256;
  if (value.empty() || !seen.insert(value).second || editor.constant(value)) return true;
  const Node* node = editor.producer(value);
  if (node == nullptr || !is_pure(*node) || seen.size() > kMostValues) return false;
  return node->is("Shape") || std::ranges::all_of(node->inputs, [&](const std::string& input) {
           return is_closed(editor, input, seen);
         });
}

/// What a Shape node gives for one row of that length.
Tensor shape_at(const Sizes& sizes, const Node& node, std::int64_t length) {
  Ints numbers;
  for (const Size& size : sizes) {
    const bool counts_rows = numbers.empty() && node.integer("start", 0) == 0;
    const std::int64_t if_dynamic = counts_rows ? 1 : length;
    numbers.push_back(size.is_known() ? size.factor : if_dynamic);
  }
  return tensor_of(numbers);
}

}  // namespace

bool follows_from_sizes(const Editor& editor, const std::string& value) {
  std::set<std::string> seen;
  return is_closed(editor, value, seen);
}

Tensors sample_from_sizes(const Matcher& match, const std::vector<std::string>& values,
                          std::int64_t length, const Evaluator& evaluate) try {
  const Editor& editor = match.editor;
  Document model{.ir_version = editor.document().ir_version,
                 .opsets = {{"", editor.document().opset()}}};
  std::set<std::string> taken{""};
  const std::function<bool(const std::string&)> take = [&](const std::string& value) {
    if (!taken.insert(value).second) return true;
    if (const auto constant = editor.constant(value)) {
      model.graph.initializers[value] = {*constant};
      return true;
    }
    const Node& node = *editor.producer(value);
    if (!node.is("Shape") || follows_from_sizes(editor, node.input())) {
      if (!std::ranges::all_of(node.inputs, take)) return false;
      taken.insert(node.outputs.begin(), node.outputs.end());
      model.graph.nodes.push_back(node);
      return true;
    }
    const auto& sizes = match.facts[value].elements;
    if (!sizes) return false;
    model.graph.initializers[value] = {shape_at(*sizes, node, length)};
    return true;
  };
  for (const std::string& value : values) {
    if (!follows_from_sizes(editor, value) || !take(value)) return {};
    model.graph.outputs.push_back({{.name = value}});
  }
  return evaluate(model, {});
} catch (const Error& error) {
  if (error.code() == ErrorCode::cancelled) throw;
  return {};
}

}  // namespace ortune
