#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "media/pictures/preprocessing.h"
#include "ortune/classifier.h"
#include "tasks/classes.h"
#include "tasks/classify/image_graph.h"

namespace ortune {

/// All that turns pictures into a graph's input, and its output into classes.
struct ImageSpec {
  /// `options` come first, then the model's files. Throws Error (`invalid_argument`) where neither
  /// says, and (`invalid_model`) for a graph that does not classify pictures.
  static ImageSpec of(const Model& model, const ClassifyOptions& options);

  ImageGraph graph;
  Preprocessing preprocessing;
  Classes classes;
};

/// For work that is only timed: `options` with the usual values where neither they nor the model's
/// files say. Logs those.
ClassifyOptions with_assumptions(const Context& context, const Model& model,
                                 ClassifyOptions options);

}  // namespace ortune
