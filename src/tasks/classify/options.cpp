#include "tasks/classify/options.h"

#include "tasks/classes.h"
#include "tasks/pictures/options.h"

namespace ortune {

template <>
const Schema& schema_of<ClassifyOptions>() {
  constexpr unsigned kMarks = mark::kToml | mark::kPlanKey;
  static const ClassifyOptions o;
  static const Schema schema(
      kPictureOptionsTitle, &o,
      {picture_rows(o), labels_row(o.labels),
       option(o.label_template,
              {"label_template",
               "For two towers: the text of a label (default: This is a photo of {}.)", kMarks}),
       option(o.logit_scale,
              {"logit_scale", "For two towers: what a cosine is multiplied by", kMarks}),
       option(o.logit_bias, {"logit_bias", "For two towers: what is added to that", kMarks})});
  return schema;
}

template <>
const Schema& schema_of<ClassifyTaskOptions>() {
  static const ClassifyTaskOptions o;
  static const Schema schema(schema_of<ClassifyOptions>().title, &o,
                             {rows_of<ClassifyOptions>(o), top_row(o.top)});
  return schema;
}

}  // namespace ortune
