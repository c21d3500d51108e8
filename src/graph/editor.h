#pragma once

#include <any>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/document.h"

namespace ortune {

class Editor;

/// Calls `visit` for the main graph and then for each subgraph, outer ones first. Afterwards the
/// nodes are in order, and those that no output needs are gone, as are their weights.
void edit(Document& document, const std::function<void(Editor&)>& visit);
/// The same for the main graph alone.
void edit_main(Document& document, const std::function<void(Editor&)>& visit);

/// Finds and changes the nodes of one scope. A node's operator and attributes may be set directly;
/// its inputs and outputs only through the editor. Pointers to nodes stay valid, and a removed node
/// has no operator. The same edits always give the same names.
class Editor {
 public:
  Editor(const Editor&) = delete;
  Editor& operator=(const Editor&) = delete;
  ~Editor() = default;

  [[nodiscard]] Document& document() const { return document_; }
  [[nodiscard]] Graph& graph() const { return graph_; }
  /// Null for the main graph.
  [[nodiscard]] const Editor* outer() const { return outer_; }

  /// A cache for subgraphs' shape inference. This scope does not change while they are visited.
  [[nodiscard]] std::any& memo() const { return memo_; }

  /// The nodes that there are now: each after its producers, but added ones last.
  [[nodiscard]] std::vector<Node*> nodes() const;
  /// Null for inputs, initializers and the values of outer scopes.
  [[nodiscard]] Node* producer(const std::string& value) const;
  /// Null unless it is this standard operator.
  [[nodiscard]] Node* producer(const std::string& value, std::string_view op) const;
  /// Once for each use. A node whose subgraph uses the value is one.
  [[nodiscard]] std::vector<Node*> consumers(const std::string& value) const;
  /// Null unless the value has one use, and is no output.
  [[nodiscard]] Node* sole_consumer(const std::string& value) const;
  [[nodiscard]] bool is_output(const std::string& value) const;
  /// Whether it is an output, or has a consumer.
  [[nodiscard]] bool is_needed(const std::string& value) const;
  /// Whether `value` is `source`, or is computed from it in this scope.
  [[nodiscard]] bool depends_on(const std::string& value, const std::string& source) const;
  /// An initializer that no input overrides, or a Constant node's value, here or in an outer scope.
  [[nodiscard]] std::optional<Tensor> constant(const std::string& value) const;
  /// Nothing unless it has this type, and this rank if one is given.
  [[nodiscard]] std::optional<Tensor> constant(const std::string& value, DataType type,
                                               int rank = -1) const;

  /// `hint`, or that with a number, so that no other value or node of the model has the name.
  std::string unique_name(const std::string& hint);
  /// Returns its name.
  std::string add_constant(const std::string& hint, Tensor tensor);
  /// Its outputs must have no other producer. Imports its domain, and names it if it has no name.
  Node& add(Node node);
  /// The same for a node with one new output, whose name it returns.
  std::string add(const std::string& hint, Node node);
  /// Puts `with` in the place of `node`. If it has no outputs, it takes over those of `node`.
  void replace(Node& node, Node with);
  /// Whatever uses its outputs must be removed too, or be given a new producer.
  void remove(Node& node);
  void set_input(Node& node, std::size_t index, const std::string& value);
  /// Makes the users of the node's only output take `value`, which must be equal to it.
  void bypass(Node& node, std::string value);

  /// Removes what no output needs, and sorts the nodes. Until then, dead nodes count as consumers.
  void tidy();

 private:
  friend void edit(Document& document, const std::function<void(Editor&)>& visit);
  /// Each name in use, with the last number that was put after it to make another.
  using Names = std::unordered_map<std::string, int>;

  Editor(Document& document, Graph& graph, const Editor* outer, Names& names);
  void visit_all(const std::function<void(Editor&)>& visit);
  void link(Node& node);
  void unlink(const Node& node);
  void index();

  Document& document_;
  Graph& graph_;
  const Editor* outer_;
  Names& names_;
  std::unordered_map<std::string, Node*> producers_;
  std::unordered_map<std::string, std::vector<Node*>> consumers_;
  std::list<Node> removed_;
  mutable std::any memo_;
};

}  // namespace ortune
