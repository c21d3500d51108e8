#include "graph/passes/passes.h"

namespace ortune {

void fuse(Document& document, const Evaluator& evaluate) {
  fold(document, evaluate);
  fuse_layer_norm(document);
  fuse_gelu(document);
  fuse_attention(document);
  fold(document, evaluate);
  drop_attention_biases(document);
  merge_projections(document);
  separate_residuals(document);
}

}  // namespace ortune
