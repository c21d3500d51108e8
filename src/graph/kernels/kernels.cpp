#include "graph/kernels/kernels.h"

#include <algorithm>

namespace ortune {

std::string no_operand(Editor& editor, DataType type) {
  return editor.add_constant("none", Tensor(type, {0}));
}

Premise premise_of(const Json& parameters) {
  return parameters.contains("mask") ? Premise::texts : Premise::none;
}

void use_kernels(Document& document, const Json& parameters, const Evaluator& /*evaluate*/) {
  edit(document, [&](Editor& editor) {
    // The operators check the shapes that they are given, and take empty ones.
    Matcher match(editor, std::max(premise_of(parameters), Premise::nothing_empty));
    for (const auto step : {take_attention, take_linear, take_norm, merge_quantise}) {
      for (Node* node : editor.nodes()) step(match, *node);
      editor.tidy();
    }
    if (editor.outer() == nullptr && parameters.contains("mask")) pack_sequences(match, parameters);
  });
}

}  // namespace ortune
