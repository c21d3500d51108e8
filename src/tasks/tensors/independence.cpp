#include "tasks/tensors/independence.h"

#include "base/hash.h"
#include "engine/rewritten.h"
#include "graph/rewrites.h"
#include "graph/rows/proof.h"
#include "store/verdicts.h"

namespace ortune {

std::string why_rows_may_mix(const Context& context, const Runtime& runtime, const Model& model) {
  const GraphInfo& graph = model.info();
  Hasher key;
  key.add("row proof").add(std::to_string(kRowProofVersion)).add(std::to_string(kRewritesVersion));
  key.add(model.digest());
  for (const ValueInfo& input : graph.inputs) key.add(describe(input));
  for (const ValueInfo& output : graph.outputs) key.add(output.name);
  return kept_verdict(context, key.hex(), [&] {
    return why_rows_may_mix(document_of(context, runtime, model, {{"fold"}}), graph.inputs);
  });
}

}  // namespace ortune
