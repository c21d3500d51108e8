#include "graph/kernels/kernels.h"

namespace ortune {

std::string no_operand(Editor& editor, DataType type) {
  return editor.add_constant("none", Tensor(type, {0}));
}

void use_kernels(Document& document, const Json& parameters, const Evaluator& /*evaluate*/) {
  edit(document, [&](Editor& editor) {
    Matcher match(editor);
    for (const auto step : {take_attention, take_linear, take_norm, merge_quantise}) {
      for (Node* node : editor.nodes()) step(match, *node);
      editor.tidy();
    }
    if (editor.outer() == nullptr && parameters.contains("mask")) pack_sequences(match, parameters);
  });
}

}  // namespace ortune
