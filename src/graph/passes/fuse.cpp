#include "graph/passes/passes.h"

namespace ortune {

void fuse(Document& document, const Evaluator& evaluate, Premise premise) {
  fold(document, evaluate);
  fuse_layer_norm(document);
  fuse_gelu(document);
  fuse_attention(document);
  fold(document, evaluate);
  drop_attention_biases(document);
  merge_projections(document);
  if (premise != Premise::none) fold(document, evaluate, premise);
  separate_residuals(document);
}

}  // namespace ortune
