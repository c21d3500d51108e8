#include "graph/portable/portable.h"

#include "graph/passes/passes.h"

namespace ortune {

std::vector<FusionReport> use_standard_ops(Document& document, const Json& /*parameters*/,
                                           const Evaluator& evaluate) {
  fold(document, evaluate);
  return {fuse_layer_norm(document)};
}

std::vector<FusionReport> use_coreml_ops(Document& document, const Json& parameters,
                                         const Evaluator& evaluate) {
  return use_standard_ops(document, parameters, evaluate);
}

}  // namespace ortune
