#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "engine/plan_store.h"
#include "media/pictures/preprocessing.h"
#include "ortune/classifier.h"
#include "tasks/classify/image_graph.h"
#include "tasks/names.h"

namespace ortune {

/// All that turns pictures into a graph's input, and its output into classes.
struct ImageSpec {
  /// `options` come first, then the model's files. Throws Error (`invalid_argument`) where neither
  /// says, and (`invalid_model`) for a graph that does not classify pictures.
  static ImageSpec of(const Model& model, const ClassifyOptions& options);

  [[nodiscard]] TaskKey key() const;

  /// A blank input for `rows` pictures, or for as many as the graph has fixed.
  [[nodiscard]] Tensor allocate(std::size_t rows) const;
  /// Makes `image` one row of such an input. Different rows may be written at the same time.
  void write(const Tensor& image, const Tensor& input, std::size_t row) const;

  /// The best `top` classes in one row of the graph's output.
  [[nodiscard]] Predictions rank(std::span<const double> outputs, std::size_t top) const;

  ImageGraph graph;
  Preprocessing preprocessing;
  std::vector<std::string> labels;
  bool multi_label = false;
  bool probabilities = false;  ///< The graph ends in a sigmoid or a softmax.
};

/// For work that is only timed: `options` with the usual values where neither they nor the model's
/// files say. Logs those.
ClassifyOptions with_assumptions(const Context& context, const Model& model,
                                 ClassifyOptions options);

}  // namespace ortune
