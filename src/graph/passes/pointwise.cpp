// A Conformer transposes its tokens for each convolution module, and back. This pass moves the
// first Transpose down past the 1 x 1 convolutions, which become linear layers.

#include <map>

#include "graph/ops/operator.h"
#include "graph/passes/match.h"
#include "graph/passes/passes.h"
#include "graph/precision/convolution.h"

namespace ortune {
namespace {

// With three axes, the two directions are the same Transpose.
Node swapping_axes(const std::string& value) { return moving_channels(value, 3, true); }
bool swaps_axes(const Node* node) { return moves_channels(node, 3, true); }

class PointwiseWriter {
 public:
  explicit PointwiseWriter(Editor& editor) : editor_(editor), match_(editor) {}

  void take(Node& node) {
    if (node.is("Conv")) {
      take_convolution(node);
    } else if (std::ranges::any_of(node.inputs,
                                   [&](const auto& each) { return computed_.contains(each); })) {
      if (swaps_axes(&node)) editor_.bypass(node, computed_.at(node.input()));
      if (node.is("Split")) take_split(node);
      if (ops::of(node).is(ops::kElementwise)) take_elementwise(node);
    }
  }

  [[nodiscard]] bool has_changed() const { return !computed_.empty(); }

 private:
  /// The value as `[batch, length, channels]`.
  std::string tokens_of(const std::string& value) {
    if (const Node* source = editor_.producer(value); swaps_axes(source)) return source->input();
    std::string& made = transposed_[value];
    if (made.empty()) made = editor_.add(value + "/tokens", swapping_axes(value));
    return made;
  }

  /// The node's outputs are now transposed copies, for whatever still needs them.
  void hand_over(Node& node, const std::vector<std::string>& tokens) {
    const std::vector<std::string> outputs = node.outputs;
    editor_.remove(node);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      Node back = swapping_axes(computed_[outputs[i]] = tokens[i]);
      back.outputs = {outputs[i]};
      editor_.add(std::move(back));
    }
  }

  void take_convolution(Node& node) {
    if (!swaps_axes(editor_.producer(node.input())) &&
        !swaps_axes(editor_.sole_consumer(node.output()))) {
      return;
    }
    const auto layer = Convolution::of(editor_, node);
    if (!layer || layer->weights.shape().size() != 3 || layer->groups != 1 ||
        layer->window() != Window()) {
      return;
    }
    const NodeBuilder make{editor_, node.output()};
    std::string result =
        make.add("MatMul", {tokens_of(node.input()), make.constant(layer->matrix())});
    if (!node.input(2).empty()) result = make.add("Add", {result, node.input(2)});
    hand_over(node, {result});
  }

  void take_split(Node& node) {
    if (axis_index(node.integer("axis", 0), 3) != 1) return;
    Node twin{.op = node.op, .inputs = node.inputs, .attributes = node.attributes};
    twin.inputs[0] = computed_.at(node.input());
    twin.attributes["axis"] = std::int64_t{2};
    for (const std::string& output : node.outputs) {
      twin.outputs.push_back(editor_.unique_name(output + "/tokens"));
    }
    hand_over(node, editor_.add(std::move(twin)).outputs);
  }

  /// Its other operands must be numbers, or masks with one channel, which cost little to transpose.
  void take_elementwise(Node& node) {
    const auto can_follow = [&](const std::string& input) {
      const auto& shape = match_.facts[input].shape;
      return computed_.contains(input) ||
             (shape && (shape->empty() || (shape->size() == 3 && (*shape)[1].is(1))));
    };
    if (node.outputs.size() != 1 || !node.domain.empty() || node.attributes.contains("broadcast") ||
        !std::ranges::all_of(node.inputs, can_follow)) {
      return;
    }
    Node twin{.op = node.op, .attributes = node.attributes};
    for (const std::string& input : node.inputs) {
      twin.inputs.push_back(match_.facts[input].rank() == 0 ? input : tokens_of(input));
    }
    hand_over(node, {editor_.add(node.output() + "/tokens", std::move(twin))});
  }

  Editor& editor_;
  Matcher match_;
  std::map<std::string, std::string> computed_;    ///< The values that now come from tokens.
  std::map<std::string, std::string> transposed_;  ///< The others.
};

}  // namespace

bool pointwise_as_products(Document& document) {
  bool changed = false;
  if (std::ranges::any_of(document.graph.nodes, [](const Node& node) { return node.is("Conv"); })) {
    edit_main(document, [&](Editor& editor) {
      PointwiseWriter writer(editor);
      for (Node* node : editor.nodes()) writer.take(*node);
      changed = writer.has_changed();
    });
  }
  return changed;
}

}  // namespace ortune
