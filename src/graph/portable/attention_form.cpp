// TensorRT documents what it fuses as softmax(Q K' with a mask) V, on operands of four axes. The
// scale must be on Q or K, and the mask is either added or selects.

#include <cmath>
#include <limits>

#include "graph/passes/attention_match.h"
#include "graph/portable/spelling.h"
#include "graph/portable/steps.h"

namespace ortune {
namespace {

bool multiplies_activations(const Editor& editor, const Node* node) {
  return node != nullptr && node->is("MatMul") && !editor.constant(node->input(0)) &&
         !editor.constant(node->input(1));
}

/// The way up from a softmax to the MatMul of queries and keys.
struct ScorePath {
  const Node* product = nullptr;                      ///< Null if something else lies on the way.
  Node* scaling = nullptr;                            ///< Directly after the product.
  std::vector<std::pair<Node*, std::size_t>> biases;  ///< Each Add, and which input is the bias.
  bool selects = false;
};

ScorePath path_to_scores(const Matcher& match, const std::string& scores, int steps = 4) {
  Node* node = match.editor.producer(scores);
  if (node == nullptr || match.reader(scores) == nullptr) return {};
  if (multiplies_activations(match.editor, node)) return {node};
  if (const auto scaled = match.scaling(node)) {
    return {path_to_scores(match, scaled->value, 0).product, node};
  }
  if (steps == 0 || !node->is_any({"Add", "Where"})) return {};
  const bool adds = node->is("Add");
  for (std::size_t i = 0; i < 2; ++i) {
    ScorePath path = path_to_scores(match, node->input(adds ? i : i + 1), steps - 1);
    if (path.product == nullptr) continue;
    if (adds) path.biases.emplace_back(node, 1 - i);
    path.selects |= !adds;
    return path;
  }
  return {};
}

/// PyTorch turns a boolean mask into a bias of -Inf, and then zeroes the weights of each row that
/// became NaN since all its keys are masked. Zeroing that row of the result does the same, with a
/// finite bias. Returns whether the guard is gone.
bool move_nan_guard(Matcher& match, const ScorePath& path, const Node& guard, Node& mixing) {
  Editor& editor = match.editor;
  if (path.selects || path.biases.size() > 1 || match.number(guard.input("if_true")) != 0) {
    return false;
  }
  const Spelling make(match, mixing);
  std::string alive;
  for (const auto& [add, position] : path.biases) {
    const Node* choice = editor.producer(add->input(position), "Where");
    if (choice == nullptr || match.facts[choice->input()].rank() < 1) return false;
    const auto kept = match.number(choice->input("if_true"));
    const auto hidden = match.number(choice->input("if_false"));
    if (!kept || !hidden || !std::isfinite(*kept) || !(*hidden < INFINITY)) return false;
    if (std::isfinite(*hidden)) continue;
    const std::string lowest = make.number(std::numeric_limits<float>::lowest(), DataType::float32);
    alive = make.along("ReduceMax", make.cast(choice->input(), DataType::float32), -1);
    editor.set_input(*add, position,
                     make.add("Where", {choice->input(), choice->input(1), lowest}));
  }
  const std::string& weights = guard.input("if_false");
  if (alive.empty()) {
    editor.set_input(mixing, 0, weights);
  } else {
    const std::string mixed = make.add("MatMul", {weights, mixing.input(1)});
    editor.replace(mixing, {.op = "Mul", .inputs = {mixed, alive}});
  }
  return true;
}

MatchResult straighten_at(Matcher& match, const Node& softmax) {
  Editor& editor = match.editor;
  if (!softmax.is("Softmax") || !weighs_values(editor, softmax)) return {};
  const ScorePath path = path_to_scores(match, softmax.input());
  if (path.product == nullptr || !is_over_last_axis(match, softmax)) {
    return MatchResult::miss("the scores are not just a MatMul that is scaled and then masked");
  }
  if (const auto scaled = match.scaling(path.scaling)) {
    const Spelling make(match, *path.product);
    const std::string queries =
        make.add("Mul", {path.product->input(), make.number(scaled->number, DataType::float32)});
    editor.replace(*path.scaling, {.op = "MatMul", .inputs = {queries, path.product->input(1)}});
  }
  Node* guard = match.nan_replacement(softmax.output());
  const std::string weights = guard != nullptr ? guard->output() : softmax.output();
  Node* mixing = match.reader(weights);
  if (!multiplies_activations(editor, mixing) || mixing->input() != weights ||
      (guard != nullptr && !move_nan_guard(match, path, *guard, *mixing))) {
    return MatchResult::miss(
        "the softmax's result is changed before its MatMul, or has other uses");
  }
  if (const std::int64_t rank = match.facts[softmax.output()].rank(); rank >= 0 && rank != 4) {
    return MatchResult::miss("the scores are not `[batch, heads, queries, keys]`");
  }
  return MatchResult::hit();
}

}  // namespace

FusionReport straighten_attention(Document& document) {
  return try_each_node(document, "attention", straighten_at);
}

}  // namespace ortune
