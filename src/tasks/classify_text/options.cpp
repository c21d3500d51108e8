#include "tasks/classify_text/options.h"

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
               kToml | kPlanKey | kFingerprint}),
       option(o.labels, {"labels", "The name of each class", kToml | kNoFlag})});
  return schema;
}

template <>
const Schema& schema_of<TextClassifyTaskOptions>() {
  using namespace mark;
  static const TextClassifyTaskOptions o;
  static const Schema schema("Text classification", &o,
                             {rows_of<TextClassifyOptions>(o),
                              option(o.top, {.name = "top",
                                             .help = "The most classes in a result (default: 5)",
                                             .marks = kToml | kPerCall,
                                             .least = 1})});
  return schema;
}

}  // namespace ortune
