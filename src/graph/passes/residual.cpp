#include "graph/passes/match.h"
#include "graph/passes/passes.h"

namespace ortune {

// ONNX Runtime turns Add and LayerNormalization into SkipLayerNormalization, whose CPU kernel is
// not vectorised and takes three times as long as the two. It does not look at Sum.
void separate_residuals(Document& document) {
  constexpr std::int64_t kSumBroadcasts = 8;
  if (document.opset() < kSumBroadcasts) return;
  for_each_node(document, [](const Matcher& match, const Node& norm) {
    if (!norm.is("LayerNormalization")) return;
    Node* sum = match.editor.producer(norm.input(), "Add");
    if (sum == nullptr || match.facts[sum->output()].type != DataType::float32) return;
    // A layer's bias must stay an Add, because other passes look for that.
    if (!match.with_vector(sum, "Add")) sum->op = "Sum";
  });
}

}  // namespace ortune
