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

/// From `x * 0.5 * (1 + erf(x / sqrt(2)))`.
void fuse_formula(Matcher& match, const Node& erf) {
  if (!erf.is("Erf")) return;
  const auto argument = match.scaling(match.editor.producer(erf.input()));
  const Node* gate = match.editor.sole_consumer(erf.output());
  if (!argument || !is_about(argument, 1 / std::numbers::sqrt2) ||
      !is_about(match.with_number(gate, "Add"), 1)) {
    return;
  }
  if (Node* last = end_of_product(match, argument->value, gate->output())) {
    match.editor.replace(*last, {.op = "Gelu", .domain = kMicrosoft, .inputs = {argument->value}});
  }
}

void fuse_bias(Matcher& match, Node& gelu) {
  const auto* approximate = gelu.find<std::string>("approximate");
  if ((!gelu.is("Gelu") && !gelu.is("Gelu", kMicrosoft)) ||
      (approximate != nullptr && *approximate != "none") ||
      match.editor.sole_consumer(gelu.input()) == nullptr) {
    return;
  }
  if (const auto bias = match.with_vector(match.editor.producer(gelu.input()), "Add")) {
    match.editor.replace(
        gelu, {.op = "BiasGelu", .domain = kMicrosoft, .inputs = {bias->value, bias->name}});
  }
}

}  // namespace

void fuse_gelu(Document& document) {
  for_each_node(document, fuse_formula);
  for_each_node(document, fuse_bias);
}

}  // namespace ortune
