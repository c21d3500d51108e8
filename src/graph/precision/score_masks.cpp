#include "graph/precision/score_masks.h"

#include <algorithm>
#include <cmath>

#include "graph/ops/operator.h"

namespace ortune {
namespace {

/// Models hide keys with -1e9 or less, or else with a number that fits float16.
bool holds_mask_fill(const Tensor& tensor) {
  constexpr float kLeastFill = 1e8F;
  return tensor.type() == DataType::float32 &&
         std::ranges::any_of(tensor.data<float>(), [](float each) {
           return std::isfinite(each) && std::abs(each) >= kLeastFill;
         });
}

/// What an attention operator adds to its scores; empty for any other node.
std::string score_bias_of(const Node& node) {
  if (node.is("Attention")) return node.input("mask");
  return ops::of(node).find_input("attention_bias") ? node.input("attention_bias") : "";
}

/// A hidden key stays hidden, and the other scores do not depend on the mask's number.
bool carries_scores(const Node& node) {
  return node.is_any({"Add", "Max", "Sub", "Sum"}) || ops::of(node).is(ops::kMoves);
}

bool only_feeds_softmax(const Editor& editor, const std::string& value, int steps = 6) {
  return steps > 0 && !editor.is_output(value) &&
         std::ranges::all_of(editor.consumers(value), [&](const Node* user) {
           return user->is_any({"Shape", "Softmax"}) ||
                  (carries_scores(*user) && user->outputs.size() == 1 &&
                   only_feeds_softmax(editor, user->output(), steps - 1));
         });
}

}  // namespace

std::string clamped_mask(const NodeBuilder& make, const std::string& mask) {
  constexpr std::int64_t kLimitsAreInputs = 11;
  if (make.editor.document().opset() < kLimitsAreInputs) {
    return make.add("Clip", {mask}, {{"min", -kClampedMask}, {"max", kClampedMask}});
  }
  return make.add("Clip", {mask, make.constant(scalar_of(-kClampedMask)),
                           make.constant(scalar_of(kClampedMask))});
}

bool ScoreMasks::meets_scores(const Editor& editor, const Node& node) const {
  const auto is_scores = [&](const std::string& name) {
    return !masks_.contains(name) && !editor.constant(name);
  };
  if (!carries_scores(node) || node.outputs.size() != 1 ||
      !only_feeds_softmax(editor, node.output())) {
    return false;
  }
  if (!ops::of(node).is(ops::kElementwise)) return scores_.contains(node.input());
  return std::any_of(node.inputs.begin() + (node.is("Where") ? 1 : 0), node.inputs.end(),
                     is_scores);
}

bool ScoreMasks::follow(const Editor& editor, const Node& node) {
  const auto* filling = node.is("Constant") ? nullptr : node.find<Tensor>("value");
  bool is_masked = filling != nullptr && holds_mask_fill(*filling);
  for (const std::string& name : node.inputs) {
    if (const auto constant = editor.constant(name); constant && holds_mask_fill(*constant)) {
      masks_.insert(name);
    }
    is_masked |= needs_clamp(name);
  }
  if (!is_masked) return false;
  if (node.is("Softmax")) return scores_.contains(node.input());
  if (const std::string bias = score_bias_of(node); !bias.empty()) {
    return std::ranges::none_of(
        node.inputs, [&](const std::string& name) { return name != bias && needs_clamp(name); });
  }
  if (meets_scores(editor, node)) {
    const std::size_t count = ops::of(node).is(ops::kElementwise) ? node.inputs.size() : 1;
    std::vector<std::string> plain;
    for (std::size_t i = node.is("Where") ? 1 : 0; i < count; ++i) {
      if (editor.constant(node.input(i))) continue;
      std::ranges::move(unmasked(node.input(i)), std::back_inserter(plain));
    }
    scores_[node.output()] = std::move(plain);
    return true;
  }
  if (carries_scores(node) || node.is_any({"Cast", "ConstantOfShape", "Mul", "Neg", "Trilu"})) {
    masks_.insert(node.outputs.begin(), node.outputs.end());
  }
  return false;
}

std::vector<std::string> ScoreMasks::unmasked(const std::string& value) const {
  if (masks_.contains(value)) return {};
  return scores_.contains(value) ? scores_.at(value) : std::vector{value};
}

}  // namespace ortune
