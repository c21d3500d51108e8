#include "graph/editor.h"

#include <algorithm>
#include <unordered_set>

#include "base/named.h"
#include "ortune/error.h"

namespace ortune {
namespace {

void collect_names(const Graph& graph, std::unordered_map<std::string, int>& names) {
  for (const Declaration& input : graph.inputs) names[input.name] = 1;
  for (const auto& [name, initializer] : graph.initializers) names[name] = 1;
  for (const std::string& name : graph.opaque_initializers) names[name] = 1;
  for (const Node& node : graph.nodes) {
    names[node.name] = 1;
    for (const std::string& name : node.outputs) names[name] = 1;
    for (const Subgraph& each : node.subgraphs) collect_names(each.graph, names);
  }
}

std::vector<std::string> uses_of(const Node& node) {
  std::vector<std::string> names = captured_by(node);
  names.insert(names.begin(), node.inputs.begin(), node.inputs.end());
  std::erase(names, "");
  return names;
}

std::optional<Tensor> value_of_constant(const Node& node) {
  if (const auto* tensor = node.find<Tensor>("value")) return *tensor;
  if (const auto* value = node.find<std::int64_t>("value_int")) return scalar_of(*value);
  if (const auto* value = node.find<float>("value_float")) return scalar_of(*value);
  if (const auto* values = node.find<Ints>("value_ints")) return tensor_of(*values);
  if (const auto* values = node.find<std::vector<float>>("value_floats")) return tensor_of(*values);
  return std::nullopt;
}

std::unordered_set<const Node*> needed_for(const Editor& editor, std::vector<std::string> wanted) {
  std::unordered_set<const Node*> needed;
  while (!wanted.empty()) {
    const Node* node = editor.producer(wanted.back());
    wanted.pop_back();
    if (node == nullptr || !needed.insert(node).second) continue;
    std::ranges::move(uses_of(*node), std::back_inserter(wanted));
  }
  return needed;
}

/// The nodes that the outputs need, each after its producers. A valid order is left as it is.
std::vector<Node*> needed_in_order(const Editor& editor) {
  std::unordered_set<const Node*> needed = needed_for(editor, names_of(editor.graph().outputs));
  // Depth first, with a stack of its own, because a chain of nodes can be very long.
  std::vector<Node*> order;
  std::unordered_set<const Node*> entered;
  std::vector<Node*> stack = editor.nodes();
  std::ranges::reverse(stack);
  while (!stack.empty()) {
    Node* node = stack.back();
    if (needed.contains(node) && entered.insert(node).second) {
      for (const std::string& name : uses_of(*node)) {
        Node* source = editor.producer(name);
        if (!needed.contains(source)) continue;
        if (entered.contains(source)) {
          throw Error(ErrorCode::invalid_model, "the graph cannot be rewritten",
                      "`" + name + "` depends on itself", "export the model again");
        }
        stack.push_back(source);
      }
      continue;
    }
    if (needed.erase(node) > 0) order.push_back(node);
    stack.pop_back();
  }
  return order;
}

}  // namespace

void edit(Document& document, const std::function<void(Editor&)>& visit) {
  Editor::Names names;
  collect_names(document.graph, names);
  Editor(document, document.graph, nullptr, names).visit_all(visit);
}

void edit_main(Document& document, const std::function<void(Editor&)>& visit) {
  edit(document, [&](Editor& editor) {
    if (editor.outer() == nullptr) visit(editor);
  });
}

Editor::Editor(Document& document, Graph& graph, const Editor* outer, Names& names)
    : document_(document), graph_(graph), outer_(outer), names_(names) {
  tidy();
}

void Editor::visit_all(const std::function<void(Editor&)>& visit) {
  visit(*this);
  tidy();
  for (Node& node : graph_.nodes) {
    for (Subgraph& each : node.subgraphs) {
      Editor(document_, each.graph, this, names_).visit_all(visit);
    }
  }
  tidy();
}

std::vector<Node*> Editor::nodes() const {
  std::vector<Node*> nodes;
  for (Node& node : graph_.nodes) {
    if (!node.op.empty()) nodes.push_back(&node);
  }
  return nodes;
}

Node* Editor::producer(const std::string& value) const {
  const auto found = producers_.find(value);
  return found == producers_.end() ? nullptr : found->second;
}

Node* Editor::producer(const std::string& value, std::string_view op) const {
  Node* node = producer(value);
  return node != nullptr && node->is(op) ? node : nullptr;
}

std::vector<Node*> Editor::consumers(const std::string& value) const {
  const auto found = consumers_.find(value);
  return found == consumers_.end() ? std::vector<Node*>() : found->second;
}

Node* Editor::sole_consumer(const std::string& value) const {
  const auto users = consumers_.find(value);
  const bool sole = users != consumers_.end() && users->second.size() == 1 && !is_output(value);
  return sole ? users->second[0] : nullptr;
}

bool Editor::depends_on(const std::string& value, const std::string& source) const {
  const auto needed = needed_for(*this, {value});
  return value == source || std::ranges::any_of(consumers(source), [&](const Node* user) {
           return needed.contains(user);
         });
}

bool Editor::is_output(const std::string& value) const {
  return find_named(graph_.outputs, value) != nullptr;
}

bool Editor::is_needed(const std::string& value) const {
  return !value.empty() && (is_output(value) || !consumers(value).empty());
}

std::optional<Tensor> Editor::constant(const std::string& value) const {
  if (const Node* node = producer(value)) {
    return node->is("Constant") ? value_of_constant(*node) : std::nullopt;
  }
  if (find_named(graph_.inputs, value) != nullptr ||
      std::ranges::count(graph_.opaque_initializers, value) > 0) {
    return std::nullopt;
  }
  const auto found = graph_.initializers.find(value);
  if (found != graph_.initializers.end()) return found->second.tensor;
  return outer_ != nullptr ? outer_->constant(value) : std::nullopt;
}

std::optional<Tensor> Editor::constant(const std::string& value, DataType type, int rank) const {
  const auto tensor = constant(value);
  const bool fits =
      tensor && tensor->type() == type && (rank < 0 || std::ssize(tensor->shape()) == rank);
  return fits ? tensor : std::nullopt;
}

std::string Editor::unique_name(const std::string& hint) {
  std::string name = hint;
  while (name.empty() || !names_.try_emplace(name, 1).second) {
    name = hint + "_" + std::to_string(++names_.try_emplace(hint, 1).first->second);
  }
  return name;
}

std::string Editor::add_constant(const std::string& hint, Tensor tensor) {
  std::string name = unique_name(hint);
  graph_.initializers[name] = {std::move(tensor)};
  return name;
}

Node& Editor::add(Node node) {
  Node& added = graph_.nodes.emplace_back();
  replace(added, std::move(node));
  return added;
}

std::string Editor::add(const std::string& hint, Node node) {
  node.outputs = {unique_name(hint)};
  if (node.name.empty()) node.name = node.output();
  return add(std::move(node)).output();
}

void Editor::replace(Node& node, Node with) {
  if (with.outputs.empty()) with.outputs = node.outputs;
  if (with.name.empty()) with.name = unique_name(with.output() + "/" + with.op);
  if (!with.domain.empty()) document_.opsets.try_emplace(with.domain, 1);
  unlink(node);
  node = std::move(with);
  link(node);
}

void Editor::remove(Node& node) {
  unlink(node);
  node.op.clear();
}

void Editor::set_input(Node& node, std::size_t index, const std::string& value) {
  std::vector<std::string> inputs = node.inputs;
  inputs.resize(std::max(inputs.size(), index + 1));
  inputs[index] = value;
  unlink(node);
  node.inputs = std::move(inputs);
  link(node);
}

void Editor::bypass(Node& node, std::string value) {
  const std::string old = node.output();
  for (Node* user : consumers(old)) {
    for (std::size_t i = 0; i < user->inputs.size(); ++i) {
      if (user->inputs[i] == old) set_input(*user, i, value);
    }
  }
  // Outputs and subgraphs keep the name that they have.
  if (is_output(old) || !consumers(old).empty()) {
    replace(node, {.op = "Identity", .inputs = {std::move(value)}, .name = node.name});
  } else {
    remove(node);
  }
}

void Editor::link(Node& node) {
  for (const std::string& name : uses_of(node)) consumers_[name].push_back(&node);
  for (const std::string& name : node.outputs) {
    if (!name.empty()) producers_[name] = &node;
  }
}

void Editor::unlink(const Node& node) {
  for (const std::string& name : uses_of(node)) std::erase(consumers_[name], &node);
  for (const std::string& name : node.outputs) {
    if (producer(name) == &node) producers_.erase(name);
  }
}

void Editor::index() {
  producers_.clear();
  consumers_.clear();
  for (Node* node : nodes()) link(*node);
}

void Editor::tidy() {
  index();
  const std::vector<Node*> order = needed_in_order(*this);
  std::unordered_map<const Node*, std::list<Node>::iterator> places;
  for (auto at = graph_.nodes.begin(); at != graph_.nodes.end(); ++at) places[&*at] = at;
  std::list<Node> sorted;
  for (const Node* node : order) sorted.splice(sorted.end(), graph_.nodes, places[node]);
  for (Node& dead : graph_.nodes) dead = {};
  removed_.splice(removed_.end(), graph_.nodes);
  graph_.nodes.splice(graph_.nodes.end(), sorted);
  index();

  std::erase_if(graph_.initializers, [&](const auto& entry) {
    return !consumers_.contains(entry.first) && !is_output(entry.first) &&
           find_named(graph_.inputs, entry.first) == nullptr;
  });
  std::erase_if(graph_.values,
                [&](const Declaration& value) { return producer(value.name) == nullptr; });
}

}  // namespace ortune
