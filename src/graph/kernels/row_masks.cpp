#include "graph/kernels/row_masks.h"

#include <map>

namespace ortune {
namespace {

/// The Boolean `[pictures, rows]` that the value spreads over a feature map; empty if none.
std::string flags_of(const Matcher& match, std::string value) {
  if (match.facts[value].rank() != 4 || match.facts[value].type != DataType::float32) return {};
  Ints axes{0, 1, 2, 3};
  while (const Node* node = match.editor.producer(value)) {
    const std::int64_t rank = match.facts[node->input()].rank();
    if (!node->is_any({"Expand", "Unsqueeze", "Cast"}) || rank < 2) break;
    if (node->is("Unsqueeze")) {
      const Ints added = list_of(match.facts, *node, "axes").value_or(Ints());
      const auto axis = added.size() == 1 ? axis_index(added[0], rank + 1) : std::nullopt;
      if (!axis) return {};
      axes.erase(axes.begin() + static_cast<int>(*axis));
    }
    if (std::ssize(axes) != rank) return {};
    value = node->input();
  }
  return axes == Ints{0, 2} && match.facts[value].type == DataType::boolean ? value : "";
}

class MaskGatherer {
 public:
  explicit MaskGatherer(Editor& editor) : editor_(editor), match_(editor, Premise::nothing_empty) {}

  void take(Node& node) {
    if (node.is("Relu")) move_past(node);
    for (std::size_t i = 0; i < 2 && node.is("Mul") && node.attributes.empty(); ++i) {
      if (take_product(node, node.input(i), flags_of(match_, node.input(1 - i)))) return;
    }
  }

 private:
  bool take_product(Node& product, std::string map, const std::string& flags) {
    const auto& grid = match_.facts[flags].shape;
    const auto& shape = match_.facts[map].shape;
    if (!grid || !shape || shape->size() != 4 ||
        match_.facts.symbols().broadcast_shapes(*shape, {(*grid)[0], {1}, (*grid)[1], {1}}) !=
            match_.facts[product.output()].shape) {
      return false;
    }
    std::string& gains = gains_[flags];
    if (gains.empty()) {
      const NodeBuilder make{editor_, flags};
      gains = make.add(cast_node(flags, DataType::float32));
      for (const std::int64_t axis : {1, 3}) gains = make.along("Unsqueeze", gains, axis);
    }
    if (masked_.contains(map) && masked_.at(map).gains == gains) map = masked_.at(map).map;
    masked_[product.output()] = {map, gains};
    editor_.replace(product, {.op = "Mul", .inputs = {std::move(map), gains}});
    return true;
  }

  /// The map's sizes are then read after the ReLU, so that its producer can compute that too.
  void move_past(Node& relu) {
    if (!masked_.contains(relu.input())) return;
    const auto [map, gains] = masked_.at(relu.input());
    const std::string active = editor_.add(map + "/relu", {.op = "Relu", .inputs = {map}});
    for (Node* user : editor_.consumers(map)) {
      if (user->is("Shape")) editor_.set_input(*user, 0, active);
    }
    masked_[relu.output()] = {active, gains};
    editor_.replace(relu, {.op = "Mul", .inputs = {active, gains}});
  }

  Editor& editor_;
  Matcher match_;
  std::map<std::string, std::string> gains_;  ///< By their flags.
  std::map<std::string, MaskedRows> masked_;
};

}  // namespace

void gather_row_masks(Editor& editor) {
  MaskGatherer gatherer(editor);
  for (Node* node : editor.nodes()) gatherer.take(*node);
  editor.tidy();
}

std::optional<MaskedRows> masked_rows(const Matcher& match, const std::string& value) {
  const Node* product = match.editor.producer(value, "Mul");
  for (std::size_t i = 0; product != nullptr && product->attributes.empty() && i < 2; ++i) {
    const Sizes map = match.facts[product->input(i)].shape.value_or(Sizes());
    const Sizes gains = match.facts[product->input(1 - i)].shape.value_or(Sizes());
    const auto fits = [&](std::size_t axis) { return !map[axis].is(1) || gains[axis].is(1); };
    if (map.size() == 4 && gains.size() == 4 && gains[1].is(1) && gains[3].is(1) &&
        !flags_of(match, product->input(1 - i)).empty() && fits(0) && fits(2)) {
      return MaskedRows{product->input(i), product->input(1 - i)};
    }
  }
  return std::nullopt;
}

}  // namespace ortune
