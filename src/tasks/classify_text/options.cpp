#include "tasks/classify_text/options.h"

#include "tasks/classes.h"
#include "tasks/text/options.h"

namespace ortune {

template <>
const Schema& schema_of<TextClassifyOptions>() {
  using namespace mark;
  static const TextClassifyOptions o;
  static const Schema schema(
      "Text classification", &o,
      {text_rows(o),
       option(o.multi_label,
              {"multi_label",
               "Score each label by a sigmoid, not a softmax (default: what the model declares)",
               kToml | kPlanKey}),
       labels_row(o.labels)});
  return schema;
}

template <>
const Schema& schema_of<TextClassifyTaskOptions>() {
  static const TextClassifyTaskOptions o;
  static const Schema schema(schema_of<TextClassifyOptions>().title, &o,
                             {rows_of<TextClassifyOptions>(o), top_row(o.top)});
  return schema;
}

}  // namespace ortune
