#include <cmath>
#include <numbers>

#include "graph/passes/match.h"
#include "graph/passes/passes.h"

namespace ortune {
namespace {

bool is_about(const std::optional<Matcher::Scaled>& scaled, double number) {
  return scaled && std::abs(scaled->number - number) < 1e-6;
}

/// The node that ends `x * 0.5 * gate`, in whatever order the factors come.
Node* end_of_product(const Matcher& match, const std::string& x, const std::string& gate) {
  const Editor& editor = match.editor;
  Node* first = editor.sole_consumer(gate);
  if (first == nullptr) return nullptr;
  Node* second = editor.sole_consumer(first->output());
  if (is_about(match.scaling(first), 0.5)) {
    const bool times_x =
        second != nullptr && second->is("Mul") && other_input(*second, first->output()) == x;
    return times_x ? second : nullptr;
  }
  if (!first->is("Mul")) return nullptr;
  const std::string& factor = other_input(*first, gate);
  if (factor == x) return is_about(match.scaling(second), 0.5) ? second : nullptr;
  const auto half = match.scaling(editor.producer(factor));
  return half && is_about(half, 0.5) && half->value == x ? first : nullptr;
}

/// Whether a Sigmoid gates the result of a linear layer, as in `x * sigmoid(c * x)`.
bool gates_linear_layer(const Matcher& match, const Node& sigmoid) {
  const Editor& editor = match.editor;
  const auto scaled = match.scaling(editor.producer(sigmoid.input()));
  const std::string& x = scaled ? scaled->value : sigmoid.input();
  const auto biased = match.with_vector(editor.producer(x), "Add");
  const Node* user = editor.sole_consumer(sigmoid.output());
  return user != nullptr && user->is("Mul") && other_input(*user, sigmoid.output()) == x &&
         match.weights(editor.producer(biased ? biased->value : x));
}

/// From `x * 0.5 * (1 + erf(x / sqrt(2)))`.
MatchResult fuse_formula(Matcher& match, const Node& node) {
  if (node.is("Sigmoid") && gates_linear_layer(match, node)) {
    return MatchResult::miss("the activation is SiLU or QuickGELU, which only `kernels` fuses");
  }
  if (!node.is_any({"Erf", "Tanh"})) return {};
  const Node* gate = match.editor.sole_consumer(node.output());
  const bool adds_one = is_about(match.with_number(gate, "Add"), 1);
  if (node.is("Tanh")) {
    return adds_one ? MatchResult::miss("it is the tanh approximation, which only `kernels` fuses")
                    : MatchResult();
  }
  const auto argument = match.scaling(match.editor.producer(node.input()));
  Node* last = argument && adds_one && is_about(argument, 1 / std::numbers::sqrt2)
                   ? end_of_product(match, argument->value, gate->output())
                   : nullptr;
  if (!argument || last == nullptr) {
    return MatchResult::miss("the Erf is not part of x * 0.5 * (1 + erf(x / sqrt(2))) in float32");
  }
  match.editor.replace(*last, {.op = "Gelu", .domain = kMicrosoft, .inputs = {argument->value}});
  return MatchResult::hit();
}

void fuse_bias(Matcher& match, Node& gelu) {
  if ((!gelu.is("Gelu") && !gelu.is("Gelu", kMicrosoft)) ||
      gelu.text("approximate", "none") != "none" ||
      match.editor.sole_consumer(gelu.input()) == nullptr) {
    return;
  }
  if (const auto bias = match.with_vector(match.editor.producer(gelu.input()), "Add")) {
    match.editor.replace(
        gelu, {.op = "BiasGelu", .domain = kMicrosoft, .inputs = {bias->value, bias->name}});
  }
}

}  // namespace

FusionReport fuse_gelu(Document& document) {
  FusionReport report = try_each_node(document, "gelu", fuse_formula);
  for_each_node(document, fuse_bias);
  return report;
}

}  // namespace ortune
