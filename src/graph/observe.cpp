#include "graph/observe.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

namespace ortune {
namespace {

std::set<std::string> non_finite(const Tensors& values) {
  std::set<std::string> names;
  for (const auto& [name, tensor] : values) {
    if (is_floating(tensor.type()) && !std::ranges::all_of(tensor.to_doubles(), [](double each) {
          return std::isfinite(each);
        })) {
      names.insert(name);
    }
  }
  return names;
}

}  // namespace

Document exposing(Document document, const std::vector<std::string>& values) {
  document.graph.outputs.clear();
  for (const std::string& name : values) document.graph.outputs.push_back({{.name = name}});
  return document;
}

std::string find_non_finite(const Document& document, const Tensors& inputs,
                            const Evaluator& evaluate) {
  std::set<std::string> wanted = non_finite(evaluate(document, inputs));
  if (wanted.empty()) return {};
  std::vector<std::string> values;
  for (const Node& node : document.graph.nodes) {
    std::ranges::copy_if(node.outputs, std::back_inserter(values),
                         [](const std::string& name) { return !name.empty(); });
  }
  const std::set<std::string> bad = non_finite(evaluate(exposing(document, values), inputs));
  // Back from the outputs, each time along the bad value that was made last: a mask is made early.
  const Node* first = nullptr;
  for (const Node& node : std::views::reverse(document.graph.nodes)) {
    if (node.is("Constant") || std::ranges::none_of(node.outputs, [&](const std::string& name) {
          return wanted.contains(name) && bad.contains(name);
        })) {
      continue;
    }
    first = &node;
    const std::vector<std::string> captured = captured_by(node);
    wanted = {node.inputs.begin(), node.inputs.end()};
    wanted.insert(captured.begin(), captured.end());
  }
  if (first == nullptr) return {};
  return fmt::format("`{}` ({})", first->name.empty() ? first->output() : first->name, first->op);
}

}  // namespace ortune
