#include "graph/passes/fold.h"

#include "graph/passes/passes.h"

namespace ortune {
namespace {

/// Initializers are what runtimes pack ahead of time, and what can be stored outside the graph.
void store_constants(Editor& editor) {
  for (Node* node : editor.nodes()) {
    if (!node->is("Constant") || editor.is_output(node->output())) continue;
    if (const auto tensor = editor.constant(node->output())) {
      editor.graph().initializers[node->output()] = {*tensor};
      editor.remove(*node);
    }
  }
  editor.tidy();
}

}  // namespace

bool is_pure(const Node& node) {
  return node.domain.empty() && !node.op.empty() && node.subgraphs.empty() &&
         !ops::of(node).is(ops::kRandom);
}

void fold(Document& document, const Evaluator& evaluate, Premise premise) {
  constexpr int kMostRounds = 100;
  edit(document, [&](Editor& editor) {
    store_constants(editor);
    std::set<std::string> refused;
    bool changed = true;
    for (int round = 0; changed && round < kMostRounds; ++round) {
      Matcher match(editor, premise);
      changed = merge_repeats(match);
      for (Node* node : editor.nodes()) changed |= simplify(match, *node);
      editor.tidy();
      changed |= compute_constants(match, evaluate, refused);
      editor.tidy();
    }
  });
}

}  // namespace ortune
