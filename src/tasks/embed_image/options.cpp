#include "tasks/embed_image/options.h"

#include "tasks/pictures/options.h"

namespace ortune {

template <>
const Schema& schema_of<ImageEmbedOptions>() {
  constexpr unsigned kMarks = mark::kToml | mark::kPlanKey;
  static const ImageEmbedOptions o;
  static const Schema schema(
      kPictureOptionsTitle, &o,
      {picture_rows(o),
       option(o.pooling,
              {"pooling", "How the vectors of patches become one: cls, mean or max", kMarks}),
       option(o.normalize, {"normalize", "Scale vectors to length 1 (the default)", kMarks})});
  return schema;
}

}  // namespace ortune
