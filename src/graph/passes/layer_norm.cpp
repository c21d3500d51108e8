#include "graph/passes/match.h"
#include "graph/passes/passes.h"

namespace ortune {
namespace {

/// The value that `mean` is the mean of, along the last axis; empty if it is none.
std::string averaged(const Matcher& match, const std::string& mean) {
  const Node* node = match.editor.producer(mean, "ReduceMean");
  if (node == nullptr || node->integer("keepdims", 1) != 1) return {};
  const auto axes = list_of(match.facts, *node, "axes", 1);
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
void fuse_at(Matcher& match, const Node& division) {
  if (!division.is("Div")) return;
  Editor& editor = match.editor;
  const std::string x = centred(match, division.input(0));
  const Node* root = editor.producer(division.input(1), "Sqrt");
  if (x.empty() || root == nullptr) return;
  const auto variance = match.with_number(editor.producer(root->input()), "Add");
  if (!variance || !(variance->number > 0) ||
      centred(match, squared(match, averaged(match, variance->value))) != x) {
    return;
  }
  Node* last = editor.sole_consumer(division.output());
  const auto scale = match.with_vector(last, "Mul");
  if (!scale) return;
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
}

}  // namespace

void fuse_layer_norm(Document& document) { for_each_node(document, fuse_at); }

}  // namespace ortune
