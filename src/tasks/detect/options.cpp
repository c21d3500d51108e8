#include "tasks/detect/options.h"

#include "tasks/classes.h"
#include "tasks/pictures/options.h"

namespace ortune {

template <>
const Schema& schema_of<DetectOptions>() {
  constexpr unsigned kMarks = mark::kToml | mark::kPerCall;
  static const DetectOptions o;
  static const Schema schema(
      kPictureOptionsTitle, &o,
      {option(
           o.threshold,
           {"threshold", "The score that an object must be over (default: 0.25 for YOLO, else 0.5)",
            kMarks, OptionKind::share}),
       option(o.max_overlap,
              {"max_overlap",
               "The IoU over which the worse of two boxes of a class is dropped (default: 0.7)",
               kMarks, OptionKind::share}),
       option(o.max_objects, {.name = "max_objects",
                              .help = "The most objects in an image",
                              .marks = kMarks,
                              .least = 1}),
       picture_rows(o), labels_row(o.labels)});
  return schema;
}

}  // namespace ortune
