#include "graph/passes/layer_norm.h"

#include "graph/passes/passes.h"

namespace ortune {
namespace {

/// The value that `mean` is the mean of, along the last axis; empty if it is none.
std::string averaged(const Matcher& match, const std::string& mean) {
  const Node* node = match.editor.producer(mean, "ReduceMean");
  if (node == nullptr || node->integer("keepdims", 1) != 1) return {};
  const auto axes = list_of(match.facts, *node, "axes");
  const bool last = axes && axes->size() == 1 && match.is_last_axis(axes->front(), node->input());
  return last ? node->input() : "";
}

/// `x`, if the value is `x - mean(x)`.
std::string centred(const Matcher& match, const std::string& value) {
  const Node* node = match.editor.producer(value, "Sub");
  return node != nullptr && averaged(match, node->input(1)) == node->input() ? node->input() : "";
}

std::string squared(const Matcher& match, const std::string& value) {
  const Node* node = match.editor.producer(value);
  if (node != nullptr && node->is("Mul") && node->input(0) == node->input(1)) return node->input();
  const auto power = match.with_number(node, "Pow");
  return power && power->number == 2 ? power->value : "";
}

/// From `(x - mean) / sqrt(mean((x - mean)^2) + epsilon)`, with any scale and shift after it.
MatchResult fuse_norm_at(Matcher& match, const Node& node) {
  if (const auto rms = root_mean_square(match, &node); rms && centred(match, rms->value).empty()) {
    return MatchResult::miss("it is an RMSNorm, which only `kernels` fuses");
  }
  Editor& editor = match.editor;
  const std::string x = node.is("Div") ? centred(match, node.input(0)) : "";
  if (x.empty()) return {};
  const auto variance = root_mean_square(match, editor.producer(node.input(1)));
  if (!variance || !(variance->number > 0) || centred(match, variance->value) != x) {
    return MatchResult::miss("the divisor is not sqrt(variance + epsilon) over the last axis");
  }
  Node* last = editor.sole_consumer(node.output());
  const auto scale = match.with_vector(last, "Mul");
  if (!scale) return MatchResult::miss("no constant float32 scale for each channel follows it");
  std::vector inputs{x, scale->name};
  Node* next = editor.sole_consumer(last->output());
  if (const auto shift = match.with_vector(next, "Add")) {
    inputs.push_back(shift->name);
    last = next;
  }
  // Before opset 17, ONNX Runtime supplies the operator itself.
  editor.replace(*last, {.op = "LayerNormalization",
                         .inputs = inputs,
                         .attributes = {{"axis", std::int64_t{-1}},
                                        {"epsilon", static_cast<float>(variance->number)}}});
  return MatchResult::hit();
}

}  // namespace

std::optional<Matcher::Scaled> root_mean_square(const Matcher& match, const Node* root) {
  if (root == nullptr || !root->is("Sqrt")) return std::nullopt;
  auto found = match.with_number(match.editor.producer(root->input()), "Add");
  if (found) found->value = squared(match, averaged(match, found->value));
  return found && !found->value.empty() ? found : std::nullopt;
}

FusionReport fuse_layer_norm(Document& document) {
  return try_each_node(document, "layer_norm", fuse_norm_at);
}

}  // namespace ortune
