#pragma once

#include "schema/table.h"

namespace ortune {

inline constexpr const char* kPictureOptionsTitle = "Images (default: what the model declares)";

/// The rows that every task of pictures has.
template <class Options>
OptionRows picture_rows(const Options& o) {
  constexpr unsigned kMarks = mark::kToml | mark::kPlanKey;
  const auto crop = [&] {
    if constexpr (requires { o.crop; }) {
      return OptionRows(option(
          o.crop, {"crop", "The share of the resized image's side that the square takes", kMarks}));
    } else {
      return OptionRows();
    }
  };
  return joined({option(o.image_size, {.name = "image_size",
                                       .help = "The side of the square that the model sees",
                                       .marks = kMarks,
                                       .least = 1}),
                 crop(),
                 option(o.keep_aspect, {"keep_aspect", "Keep proportions when resizing", kMarks}),
                 option(o.resample, {"resample", "The resizing filter, as in Pillow", kMarks}),
                 option(o.mean, {"mean", "Subtracted from pixels scaled to 0..1", kMarks}),
                 option(o.deviation, {.name = "deviation",
                                      .help = "What pixels are divided by after that",
                                      .marks = kMarks,
                                      .flag = "--std"}),
                 option(o.bgr, {"bgr", "Give the model blue first", kMarks})});
}

}  // namespace ortune
