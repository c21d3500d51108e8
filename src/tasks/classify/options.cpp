#include "tasks/classify/options.h"

#include "schema/table.h"

namespace ortune {

template <>
const Schema& schema_of<ClassifyOptions>() {
  using namespace mark;
  static const ClassifyOptions o;
  static const Schema schema(
      "Images (default: what the model declares)", &o,
      {option(o.image_size, {.name = "image_size",
                             .help = "The side of the square that the model sees",
                             .marks = kToml | kPlanKey | kFingerprint,
                             .least = 1}),
       option(o.crop, {"crop", "The share of the resized image's side that the square takes",
                       kToml | kPlanKey | kFingerprint}),
       option(o.keep_aspect,
              {"keep_aspect", "Keep proportions when resizing", kToml | kPlanKey | kFingerprint}),
       option(o.resample,
              {"resample", "The resizing filter, as in Pillow", kToml | kPlanKey | kFingerprint}),
       option(o.mean,
              {"mean", "Subtracted from pixels scaled to 0..1", kToml | kPlanKey | kFingerprint}),
       option(o.deviation, {.name = "deviation",
                            .help = "What pixels are divided by after that",
                            .marks = kToml | kPlanKey | kFingerprint,
                            .flag = "--std"}),
       option(o.bgr, {"bgr", "Give the model blue first", kToml | kPlanKey | kFingerprint}),
       option(o.labels, {"labels", "The name of each class", kToml | kNoFlag})});
  return schema;
}

template <>
const Schema& schema_of<ClassifyTaskOptions>() {
  using namespace mark;
  static const ClassifyTaskOptions o;
  static const Schema schema("Images (default: what the model declares)", &o,
                             {rows_of<ClassifyOptions>(o),
                              option(o.top, {.name = "top",
                                             .help = "The most classes in a result (default: 5)",
                                             .marks = kToml | kPerCall,
                                             .least = 1})});
  return schema;
}

}  // namespace ortune
