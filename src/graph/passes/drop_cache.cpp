#include <algorithm>

#include "graph/cache_input.h"
#include "graph/passes/match.h"
#include "graph/passes/passes.h"

namespace ortune {

void drop_cache(Document& document) {
  Graph& graph = document.graph;
  std::erase_if(graph.outputs, [](const ValueInfo& each) {
    return each.name.starts_with("present") && each.shape && each.shape->size() == 4;
  });
  edit_main(document, [&](Editor& editor) {
    for (Declaration& input : graph.inputs) {
      if (!is_cache_input(input) || !input.shape) continue;
      (*input.shape)[2] = {.size = 0};  // So that `fold` knows the past length.
      for (Node* user : editor.consumers(input.name)) {
        const std::int64_t axis = user->integer("axis", 0);
        if (user->is("Concat") && user->inputs.size() == 2 && (axis == 2 || axis == -2)) {
          editor.bypass(*user, other_input(*user, input.name));
        }
      }
    }
  });
}

}  // namespace ortune
