#include "graph/kernels/kernels.h"
#include "graph/passes/layer_norm.h"

namespace ortune {
namespace {

/// The value that `value` is one over; empty if it is none.
std::string inverted(const Matcher& match, const std::string& value) {
  const Node* node = match.editor.producer(value);
  if (node == nullptr) return {};
  if (node->is("Reciprocal")) return node->input();
  return node->is("Div") && match.number(node->input()) == 1 ? node->input(1) : "";
}

/// From `gain * x / sqrt(mean(x^2) + epsilon)`.
std::optional<NormFormula> rms_formula(const Matcher& match, const Node& node) {
  const auto gain = match.with_vector(&node, "Mul");
  const Node* unit = gain ? match.editor.producer(gain->value) : nullptr;
  if (!gain || unit == nullptr || !unit->is_any({"Div", "Mul"})) return std::nullopt;
  for (std::size_t i = 0; i < (unit->is("Div") ? 1U : 2U); ++i) {
    const std::string& other = unit->input(1 - i);
    const auto root = root_mean_square(
        match, match.editor.producer(unit->is("Div") ? other : inverted(match, other)));
    if (root && root->value == unit->input(i) && root->number > 0) {
      return NormFormula{root->value, gain->name, "", static_cast<float>(root->number), true};
    }
  }
  return std::nullopt;
}

MatchResult take_norm(Matcher& match, Node& node) {
  Editor& editor = match.editor;
  const auto norm = match_norm(match, node);
  if (!norm) {
    return is_norm_operator(node)
               ? MatchResult::miss(
                     "it is not float32 with constant weights over a last axis of known size")
               : MatchResult();
  }
  Node* sum = editor.producer(norm->input);
  const auto found = summands_of(match, sum);
  const Summands parts = found.value_or(Summands{norm->input});
  const Operands inputs{{"input", parts.input},
                        {"bias", parts.bias},
                        {"residual", parts.residual},
                        {"scale", norm->gain},
                        {"shift", norm->shift}};
  // In a pre-norm transformer, the sum is also the next block's residual.
  const std::size_t own_uses = is_norm_operator(node) ? 1 : 2;
  const bool keep_sum =
      found && (editor.is_output(norm->input) || editor.consumers(norm->input).size() > own_uses);
  const Operands outputs{{"output", node.output()}, {"sum", keep_sum ? norm->input : ""}};
  if (keep_sum) editor.remove(*sum);
  editor.replace(node, fused_node(editor, fused::kNorm, inputs, outputs,
                                  {.keep_sum = keep_sum ? 1 : 0,
                                   .rms = norm->rms ? 1 : 0,
                                   .epsilon = norm->epsilon}));
  return MatchResult::hit();
}

}  // namespace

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

bool is_norm_operator(const Node& node) {
  return node.is_any({"LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization"});
}

bool is_skip_norm(const Node& node) {
  return node.is("SkipLayerNormalization", kMicrosoft) ||
         node.is("SkipSimplifiedLayerNormalization", kMicrosoft);
}

std::optional<NormFormula> match_norm(const Matcher& match, const Node& node) {
  if (!is_norm_operator(node)) return rms_formula(match, node);
  const Fact& input = match.facts[node.input()];
  const auto is_vector = [&](const std::string& name) {
    const auto vector = match.editor.constant(name, DataType::float32);
    return vector && vector->shape() == Shape{input.width()};
  };
  const bool rms = !node.is("LayerNormalization");
  const std::string shift = rms ? "" : node.input("shift");
  const bool gives_statistics =
      std::any_of(node.outputs.begin() + 1, node.outputs.end(),
                  [&](const std::string& each) { return match.editor.is_needed(each); });
  if (gives_statistics || input.type != DataType::float32 || input.width() == 0 ||
      !match.is_last_axis(node.integer("axis", -1), node.input()) ||
      !is_vector(node.input("scale")) || (!shift.empty() && !is_vector(shift))) {
    return std::nullopt;
  }
  return NormFormula{node.input(), node.input("scale"), shift, node.real("epsilon", 1e-5F), rms};
}

FusionReport take_norms(Editor& editor, Premise premise) {
  Matcher match(editor, premise);
  FusionReport report{.pattern = "norm"};
  try_each_node(editor, report, [&](Node& node) { return take_norm(match, node); });
  return report;
}

}  // namespace ortune
