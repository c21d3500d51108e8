#include "tasks/embed/options.h"

#include "tasks/text/options.h"

namespace ortune {

template <>
const Schema& schema_of<EmbedOptions>() {
  using namespace mark;
  static const EmbedOptions o;
  static const Schema schema(
      "Embeddings", &o,
      {text_rows(o),
       option(o.pooling, {"pooling",
                          "How token vectors become one; tokens keeps them all, and splade makes a "
                          "sparse one (default: what the model declares)",
                          kToml | kPlanKey}),
       option(o.normalize, {"normalize", "Scale vectors to length 1", kToml | kPlanKey}),
       option(o.dimensions, {.name = "dimensions",
                             .help = "Keep only this many numbers of each vector",
                             .marks = kToml | kPerCall | kPlanKey,
                             .least = 1}),
       option(o.prompts, {"prompts", "The prompt for each kind of text, instead of the model's",
                          kToml | kNoFlag}),
       option(o.kind, {.name = "kind",
                       .help = "Use the model's prompt for this kind of text",
                       .marks = kToml | kPerCall,
                       .flag = "--as"}),
       option(o.prompt_name, {.name = "prompt_name",
                              .help = "Use the model's prompt of this name",
                              .marks = kToml | kPerCall,
                              .placeholder = "NAME"}),
       option(o.task_id, {.name = "task_id",
                          .help = "The adapter to use, for a graph with this input",
                          .marks = kToml | kPlanKey,
                          .least = 0})});
  return schema;
}

}  // namespace ortune
