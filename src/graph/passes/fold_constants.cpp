#include <algorithm>
#include <span>

#include "base/named.h"
#include "base/strings.h"
#include "graph/passes/fold.h"
#include "ortune/error.h"

namespace ortune {
namespace {

/// A result may be larger than its inputs only up to this.
constexpr std::size_t kSmallBytes = 1U << 20U;

bool is_computable(const Editor& editor, const Node& node) {
  // Providers look for the quantising pairs, and sequences cannot be stored.
  if (!is_pure(node) || contains(node.op, "Sequence") || contains(node.op, "Optional") ||
      node.is_any({"Constant", "DequantizeLinear", "Identity", "QuantizeLinear"})) {
    return false;
  }
  return std::ranges::all_of(
      node.inputs, [&](const std::string& name) { return name.empty() || editor.constant(name); });
}

std::size_t byte_limit(const Editor& editor, const Node& node) {
  std::size_t total = 0;
  for (const std::string& name : node.inputs) {
    total += editor.constant(name).value_or(Tensor()).bytes().size();
  }
  return std::max(total, kSmallBytes);
}

/// Spares computing a result that would be thrown away.
bool is_surely_too_large(Matcher& match, const Node& node) {
  const auto& shape = match.facts[node.output()].shape;
  if (!shape || !std::ranges::all_of(*shape, &Size::is_known)) return false;
  const Size count = match.facts.symbols().product(*shape);
  return !count.is_known() || std::cmp_greater(count.factor, 2 * byte_limit(match.editor, node));
}

/// The constants are fed and not stored, so that they are never copied.
Tensors run_alone(const Editor& editor, std::span<Node* const> nodes, const Evaluator& evaluate) {
  Document part{.ir_version = editor.document().ir_version,
                .opsets = {{"", editor.document().opset()}}};
  Tensors inputs;
  std::set<std::string> fed;
  for (const Node* node : nodes) {
    part.graph.nodes.push_back(*node);
    for (const std::string& name : node->inputs) {
      const auto tensor = editor.constant(name);
      if (!tensor || !fed.insert(name).second) continue;
      inputs.push_back({name, *tensor});
      part.graph.inputs.push_back({{.name = name, .type = tensor->type()}});
    }
    for (const std::string& name : node->outputs) {
      if (!name.empty()) part.graph.outputs.push_back({{.name = name}});
    }
  }
  return evaluate(part, inputs);
}

/// Leaves out the results of nodes that the runtime cannot compute.
void run_each(const Editor& editor, std::span<Node* const> nodes, const Evaluator& evaluate,
              Tensors& results) try {
  std::ranges::move(run_alone(editor, nodes, evaluate), std::back_inserter(results));
} catch (const Error& error) {
  if (error.code() == ErrorCode::cancelled) throw;
  if (nodes.size() == 1) return;
  run_each(editor, nodes.first(nodes.size() / 2), evaluate, results);
  run_each(editor, nodes.subspan(nodes.size() / 2), evaluate, results);
}

bool store(Editor& editor, Node& node, const Tensors& results) {
  std::vector<const NamedTensor*> outputs;
  std::size_t bytes = 0;
  for (const std::string& name : node.outputs) {
    if (name.empty()) continue;
    const NamedTensor* result = outputs.emplace_back(find_named(results, name));
    if (result == nullptr) return false;
    bytes += result->tensor.bytes().size();
  }
  if (bytes > byte_limit(editor, node)) return false;
  editor.remove(node);
  for (const NamedTensor* output : outputs) {
    if (editor.is_output(output->name)) {
      const std::string stored = editor.add_constant(output->name, output->tensor);
      editor.add({.op = "Identity", .inputs = {stored}, .outputs = {output->name}});
    } else {
      editor.graph().initializers[output->name] = {output->tensor};
    }
  }
  return true;
}

}  // namespace

bool compute_constants(Matcher& match, const Evaluator& evaluate, std::set<std::string>& refused) {
  std::vector<Node*> nodes = match.editor.nodes();
  std::erase_if(nodes, [&](const Node* node) {
    return refused.contains(node->output()) || !is_computable(match.editor, *node) ||
           is_surely_too_large(match, *node);
  });
  if (nodes.empty()) return false;
  Tensors results;
  run_each(match.editor, nodes, evaluate, results);
  bool changed = false;
  for (Node* node : nodes) {
    if (store(match.editor, *node, results)) {
      changed = true;
    } else {
      refused.insert(node->output());
    }
  }
  return changed;
}

}  // namespace ortune
