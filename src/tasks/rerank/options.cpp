#include "tasks/rerank/options.h"

#include "tasks/text/options.h"

namespace ortune {

template <>
const Schema& schema_of<RerankOptions>() {
  static const RerankOptions o;
  static const Schema schema(
      "Reranking", &o,
      {text_rows(o),
       option(o.instruction,
              {"instruction", "What makes a document relevant, in the place of the model's prompt",
               mark::kToml | mark::kPerCall}),
       option(o.pair_template,
              {.name = "pair_template",
               .help = "The text around each pair, for a causal model (default: what it declares)",
               .marks = mark::kToml | mark::kPlanKey,
               .placeholder = "qwen3|JINJA"})});
  return schema;
}

template <>
const Schema& schema_of<RerankTaskOptions>() {
  using namespace mark;
  static const RerankTaskOptions o;
  static const Schema schema(
      "Reranking", &o,
      {rows_of<RerankOptions>(o),
       option(o.query,
              {"query",
               "What documents are scored against (for timing, default: the start of the first)",
               kToml | kPerCall})});
  return schema;
}

}  // namespace ortune
