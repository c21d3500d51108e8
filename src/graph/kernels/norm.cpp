#include "graph/kernels/kernels.h"

namespace ortune {
namespace {

struct Summands {
  std::string input;
  std::string bias;
  std::string residual;
};

/// Nothing unless `sum` adds two values of the same shape.
std::optional<Summands> summands_of(const Matcher& match, const Node* sum) {
  if (sum == nullptr || !sum->is_any({"Add", "Sum"}) || sum->inputs.size() != 2) return {};
  const auto& shape = match.facts[sum->input(0)].shape;
  if (!shape || shape != match.facts[sum->input(1)].shape) return {};
  for (std::size_t i = 0; i < 2; ++i) {
    const auto biased = match.with_vector(match.editor.producer(sum->input(i)), "Add");
    if (biased && match.editor.sole_consumer(sum->input(i)) != nullptr) {
      return Summands{biased->value, biased->name, sum->input(1 - i)};
    }
  }
  return Summands{.input = sum->input(0), .residual = sum->input(1)};
}

}  // namespace

MatchResult take_norm(Matcher& match, Node& node) {
  if (!node.is("LayerNormalization")) return {};
  Editor& editor = match.editor;
  const Fact& input = match.facts[node.input()];
  const auto is_vector = [&](const std::string& name) {
    const auto vector = editor.constant(name, DataType::float32);
    return vector && vector->shape() == Shape{input.width()};
  };
  std::string shift = node.input("shift");
  if (node.outputs.size() != 1 || input.type != DataType::float32 || input.width() == 0 ||
      !match.is_last_axis(node.integer("axis", -1), node.input()) ||
      !is_vector(node.input("scale")) || (!shift.empty() && !is_vector(shift))) {
    return MatchResult::miss(
        "it is not float32 with constant weights over a last axis of known size");
  }
  if (shift.empty()) {
    shift = editor.add_constant(node.output() + "/shift", {DataType::float32, {input.width()}});
  }
  Node* sum = editor.producer(node.input());
  const auto found = summands_of(match, sum);
  const Summands parts = found.value_or(Summands{node.input()});
  // In a pre-norm transformer, the sum is also the next block's residual.
  const bool keep_sum = found && editor.sole_consumer(node.input()) == nullptr;
  const Operands inputs{{"input", parts.input},
                        {"bias", parts.bias},
                        {"residual", parts.residual},
                        {"scale", node.input("scale")},
                        {"shift", shift}};
  const Operands outputs{{"output", node.output()}, {"sum", keep_sum ? node.input() : ""}};
  if (keep_sum) editor.remove(*sum);
  editor.replace(
      node, fused_node(editor, fused::kNorm, inputs, outputs,
                       {.keep_sum = keep_sum ? 1 : 0, .epsilon = node.real("epsilon", 1e-5F)}));
  return MatchResult::hit();
}

}  // namespace ortune
