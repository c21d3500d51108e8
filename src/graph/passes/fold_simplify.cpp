#include <algorithm>

#include "graph/passes/fold.h"

namespace ortune {
namespace {

bool have_one_shape(const Facts& facts, const std::string& a, const std::string& b) {
  return facts[a].shape && facts[a].shape == facts[b].shape;
}

bool only_reshapes(const Node* node) {
  return node != nullptr && node->is_any({"Reshape", "Squeeze", "Unsqueeze"});
}

/// An earlier value that the node's output equals; empty if none is known.
std::string equal_value(const Matcher& match, const Node& node) {
  const Facts& facts = match.facts;
  if (node.is("Concat") && node.inputs.size() == 1) return node.input();
  if (node.is_any({"Cast", "CastLike"})) {
    const DataType type = facts[node.output()].type;
    return type != DataType::undefined && type == facts[node.input()].type ? node.input() : "";
  }
  if (node.is("Expand") && have_one_shape(facts, node.input(), node.output())) return node.input();
  if (const auto choice = facts[node.input()].numbers(); node.is("Where") && choice == Ints{0}) {
    return have_one_shape(facts, node.input(2), node.output()) ? node.input(2) : "";
  }
  constexpr int kLongestChain = 8;
  const Node* step = &node;
  for (int i = 0; i < kLongestChain && only_reshapes(step); ++i) {
    if (have_one_shape(facts, step->input(), node.output())) return step->input();
    step = match.editor.producer(step->input());
  }
  for (const auto& [op, neutral] : {std::pair("Add", 0), {"Sub", 0}, {"Mul", 1}, {"Div", 1}}) {
    const auto found = match.with_number(&node, op);
    if (found && found->number == neutral) return found->value;
  }
  return {};
}

bool merge_transposes(Matcher& match, Node& node) {
  const std::int64_t rank = match.facts[node.input()].rank();
  auto order = permutation_of(node, rank);
  if (!order) return false;
  std::string input = node.input();
  const Node* before = match.editor.producer(input, "Transpose");
  if (const auto first = before != nullptr ? permutation_of(*before, rank) : std::nullopt) {
    for (std::int64_t& axis : *order) axis = (*first)[axis];
    input = before->input();
  }
  if (std::ranges::is_sorted(*order)) {
    match.editor.bypass(node, input);
    return true;
  }
  // If the first must be done anyway, going on from it costs no more.
  if (input == node.input() || match.editor.sole_consumer(node.input()) == nullptr) return false;
  match.editor.set_input(node, 0, input);
  node.attributes["perm"] = *order;
  return true;
}

/// The target of a Reshape in plain numbers, where 0 copies a dimension and -1 takes the rest.
std::optional<Ints> constant_target(const Facts& facts, const Node& node) {
  const Sizes from = facts[node.input()].shape.value_or(Sizes());
  const auto& to = facts[node.output()].shape;
  const auto& asked = facts[node.input(1)].elements;
  if (!to || !asked || asked->size() != to->size()) return std::nullopt;
  Ints target;
  for (std::size_t i = 0; i < to->size(); ++i) {
    const Size& size = (*to)[i];
    if (size.is(0)) return std::nullopt;
    const std::int64_t if_unknown = i < from.size() && from[i] == size ? 0 : -1;
    target.push_back(size.is_known() ? size.factor : if_unknown);
  }
  const auto rest = std::ranges::find(target, -1);
  if (rest == target.end()) return target;
  // Beside a dimension that may be empty, -1 can fail where the original did not.
  const bool safe = std::ranges::count(target, 0) == 0 ||
                    ((*asked)[rest - target.begin()].is(-1) && node.integer("allowzero", 0) == 0);
  return safe && std::ranges::count(target, -1) == 1 ? std::optional(target) : std::nullopt;
}

bool settle_reshape(Matcher& match, Node& node) {
  if (match.editor.constant(node.input(1))) return false;
  const auto target = constant_target(match.facts, node);
  if (!target) return false;
  match.editor.set_input(node, 1,
                         match.editor.add_constant(node.output() + "/shape", tensor_of(*target)));
  node.attributes.erase("allowzero");
  return true;
}

std::optional<Tensor> known_tensor(const Fact& fact) {
  const auto numbers = fact.numbers();
  if (!numbers) return std::nullopt;
  const Shape shape = fact.rank() == 0 ? Shape() : Shape{std::ssize(*numbers)};
  if (fact.type == DataType::int64) return tensor_of(*numbers, shape);
  if (fact.type != DataType::boolean) return std::nullopt;
  Tensor flags(DataType::boolean, shape);
  std::ranges::transform(*numbers, flags.mutable_data<bool>().begin(),
                         [](std::int64_t number) { return number != 0; });
  return flags;
}

}  // namespace

bool simplify(Matcher& match, Node& node) {
  Editor& editor = match.editor;
  if (!is_pure(node) || node.outputs.size() != 1 || node.is("Constant")) return false;
  if (node.is("Identity")) {
    editor.bypass(node, node.input());
    return false;  // One that an output needs would be found again and again.
  }
  if (auto tensor = known_tensor(match.facts[node.output()])) {
    editor.bypass(node, editor.add_constant(node.output(), std::move(*tensor)));
    return true;
  }
  if (const std::string value = equal_value(match, node); !value.empty()) {
    editor.bypass(node, value);
    return true;
  }
  if (node.is("Transpose")) return merge_transposes(match, node);
  return node.is("Reshape") && settle_reshape(match, node);
}

}  // namespace ortune
