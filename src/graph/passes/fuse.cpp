#include "graph/editor.h"
#include "graph/passes/passes.h"

namespace ortune {

void fuse(Document& document, const Json& /*parameters*/, const Evaluator& /*evaluate*/) {
  edit(document, [](Editor& editor) {
    for (Node* node : editor.nodes()) {
      if (node->is("Identity")) editor.bypass(*node, node->input());
    }
  });
}

}  // namespace ortune
