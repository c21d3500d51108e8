#include "graph/graph.h"

#include <algorithm>
#include <set>

#include "graph/ops/operator.h"

namespace ortune {
namespace {

const std::string& name_at(const std::vector<std::string>& names, std::size_t index) {
  static const std::string kNone;
  return index < names.size() ? names[index] : kNone;
}

std::set<std::string> free_names(const Graph& graph) {
  std::set<std::string> names;
  for (const Declaration& output : graph.outputs) names.insert(output.name);
  for (const Node& node : graph.nodes) {
    names.insert(node.inputs.begin(), node.inputs.end());
    for (const Subgraph& each : node.subgraphs) names.merge(free_names(each.graph));
  }
  names.erase("");
  for (const Declaration& input : graph.inputs) names.erase(input.name);
  for (const auto& [name, initializer] : graph.initializers) names.erase(name);
  for (const std::string& name : graph.opaque_initializers) names.erase(name);
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) names.erase(name);
  }
  return names;
}

}  // namespace

bool Node::is_any(std::initializer_list<std::string_view> wanted) const {
  return domain.empty() && std::ranges::find(wanted, op) != wanted.end();
}

const std::string& Node::input(std::size_t index) const { return name_at(inputs, index); }
const std::string& Node::input(std::string_view operand) const { return input(position(operand)); }
std::size_t Node::position(std::string_view operand) const { return ops::of(*this).input(operand); }
const std::string& Node::output(std::size_t index) const { return name_at(outputs, index); }

std::int64_t Node::integer(std::string_view attribute, std::int64_t otherwise) const {
  const auto* value = find<std::int64_t>(attribute);
  return value != nullptr ? *value : otherwise;
}

float Node::real(std::string_view attribute, float otherwise) const {
  const auto* value = find<float>(attribute);
  return value != nullptr ? *value : otherwise;
}

std::string Node::text(std::string_view attribute, const char* otherwise) const {
  const auto* value = find<std::string>(attribute);
  return value != nullptr ? *value : otherwise;
}

std::vector<std::string> captured_by(const Node& node) {
  std::set<std::string> names;
  for (const Subgraph& each : node.subgraphs) names.merge(free_names(each.graph));
  return {names.begin(), names.end()};
}

}  // namespace ortune
