#pragma once

#include <optional>
#include <string>

#include "graph/editor.h"
#include "graph/shapes/facts.h"
#include "ortune/fusion.h"

namespace ortune {

/// Recognises the small pieces that several passes look for. Only float32 constants count.
struct Matcher {
  explicit Matcher(Editor& scope, Premise premise = Premise::none)
      : editor(scope), facts(scope, premise) {}

  struct Scaled {
    std::string value;
    double number = 0;
  };
  struct Biased {
    std::string value;
    std::string name;  ///< Of the constant.
    Tensor vector;
  };

  /// A constant with one element.
  [[nodiscard]] std::optional<double> number(const std::string& value) const;
  /// The operands of `value op number`, where the number leaves the shape as it is. For Add and Mul
  /// it may come first. `node` may be null.
  [[nodiscard]] std::optional<Scaled> with_number(const Node* node, std::string_view op) const;
  /// The same for a Mul or a Div, with the factor that it comes to.
  [[nodiscard]] std::optional<Scaled> scaling(const Node* node) const;
  /// The operands of an Add or Mul with a constant vector as long as the other's last axis.
  [[nodiscard]] std::optional<Biased> with_vector(const Node* node, std::string_view op) const;
  /// The constant matrix that a MatMul multiplies by.
  [[nodiscard]] std::optional<Tensor> weights(const Node* node) const;

  /// The node that gives `where(isnan(value), x, value)`, if that is the only use of `value`.
  [[nodiscard]] Node* nan_replacement(const std::string& value) const;
  /// The one node that uses the value, apart from those that only take its shape.
  [[nodiscard]] Node* reader(const std::string& value) const;
  [[nodiscard]] bool is_last_axis(std::int64_t axis, const std::string& value) const;

  Editor& editor;
  Facts facts;
};

/// Calls `rewrite` for each node of each scope, in order.
void for_each_node(Document& document, const std::function<void(Matcher&, Node&)>& rewrite);

/// The result of trying a pattern at one node. By default the node is no candidate for it.
struct MatchResult {
  static MatchResult hit() { return {true}; }
  /// `reason` is for users, and completes "the pattern was missed, because".
  static MatchResult miss(std::string reason) { return {false, std::move(reason)}; }

  /// `value` says where in the graph it was.
  void add_to(FusionReport& report, const std::string& value) const;

  bool matched = false;
  std::string reason;
};

/// Adds what one scope found to the report for the same pattern.
void add_report(std::vector<FusionReport>& reports, const FusionReport& report);

/// Tries a pattern at each node of one scope, in order.
void try_each_node(const Editor& editor, FusionReport& report,
                   const std::function<MatchResult(Node&)>& attempt);
/// The same for every scope.
FusionReport try_each_node(Document& document, const char* pattern,
                           const std::function<MatchResult(Matcher&, Node&)>& attempt);

/// Adds nodes with one output, and returns that output's name. Saved plans refer to these names.
struct NodeBuilder {
  [[nodiscard]] std::string add(Node node) const;
  [[nodiscard]] std::string add(const std::string& op, std::vector<std::string> inputs,
                                Attributes attributes = {}) const;
  /// Squeeze, Unsqueeze or a reduction along one axis, as the document's opset writes it.
  [[nodiscard]] std::string along(const std::string& op, const std::string& input,
                                  std::int64_t axis) const;
  [[nodiscard]] std::string constant(Tensor tensor) const;
  [[nodiscard]] std::string list(const Ints& numbers) const { return constant(tensor_of(numbers)); }

  Editor& editor;
  std::string prefix;  ///< Of the new names.
};

Node cast_node(const std::string& value, DataType type);

/// A Transpose that moves the channels from the second axis to the last, or back.
Node moving_channels(const std::string& value, std::int64_t rank, bool to_last);
/// Whether the node is that one. It may be null.
bool moves_channels(const Node* node, std::int64_t rank, bool to_last);

/// The input of a node with two that is not `known`.
const std::string& other_input(const Node& node, const std::string& known);

}  // namespace ortune
