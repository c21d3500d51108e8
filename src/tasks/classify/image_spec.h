#pragma once

#include "media/pictures/preprocessing.h"
#include "ortune/classifier.h"
#include "tasks/classes.h"
#include "tasks/classify/image_graph.h"

namespace ortune {

/// All that turns pictures into a graph's input, and its output into classes.
struct ImageSpec {
  /// `options` come first, then the model's files. Where neither says, `only_times` takes the usual
  /// values and logs them; otherwise it throws Error (`invalid_argument`). Throws Error
  /// (`invalid_model`) for a graph that does not classify pictures.
  static ImageSpec of(const Context& context, const Model& model, ClassifyOptions options,
                      bool only_times);

  ImageGraph graph;
  Preprocessing preprocessing;
  Classes classes;
};

}  // namespace ortune
