#include <map>

#include "graph/passes/passes.h"

namespace ortune {

void spread_attention_bias(Document& document) {
  edit(document, [](Editor& editor) {
    std::map<std::pair<std::string, std::int64_t>, std::string> spread;  // Layers share it.
    for (Node* node : editor.nodes()) {
      if (!node->is("MultiHeadAttention", kMicrosoft) && !node->is("Attention", kMicrosoft)) {
        continue;
      }
      const std::string bias = node->input("attention_bias");
      if (bias.empty()) continue;
      const std::int64_t heads = node->integer("num_heads", 1);
      std::string& each = spread[{bias, heads}];
      if (each.empty()) {
        const std::string shape =
            editor.add_constant(bias + "/heads", tensor_of(Ints{1, heads, 1, 1}));
        each = editor.add(bias + "/spread", {.op = "Expand", .inputs = {bias, shape}});
      }
      editor.set_input(*node, node->position("attention_bias"), each);
    }
  });
}

}  // namespace ortune
