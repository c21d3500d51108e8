#include "tasks/classify/options.h"

#include "schema/table.h"
#include "tasks/classes.h"

namespace ortune {

template <>
const Schema& schema_of<ClassifyOptions>() {
  constexpr unsigned kMarks = mark::kToml | mark::kPlanKey;
  static const ClassifyOptions o;
  static const Schema schema(
      "Images (default: what the model declares)", &o,
      {option(o.image_size, {.name = "image_size",
                             .help = "The side of the square that the model sees",
                             .marks = kMarks,
                             .least = 1}),
       option(o.crop,
              {"crop", "The share of the resized image's side that the square takes", kMarks}),
       option(o.keep_aspect, {"keep_aspect", "Keep proportions when resizing", kMarks}),
       option(o.resample, {"resample", "The resizing filter, as in Pillow", kMarks}),
       option(o.mean, {"mean", "Subtracted from pixels scaled to 0..1", kMarks}),
       option(o.deviation, {.name = "deviation",
                            .help = "What pixels are divided by after that",
                            .marks = kMarks,
                            .flag = "--std"}),
       option(o.bgr, {"bgr", "Give the model blue first", kMarks}), labels_row(o.labels)});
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
