#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ortune/embedder.h"

namespace ortune {

/// Where a graph has a picture's vector.
struct ImageVector {
  /// Whether the model's files say that it is for embedding.
  static bool is_declared(const Model& model);
  /// Throws Error (`invalid_model`) if it gives no features, and Error (`invalid_argument`) if
  /// neither its files nor `pooling` say how they become one vector.
  static ImageVector of(const Model& model, std::optional<Pooling> pooling);

  /// From one row of `output`.
  [[nodiscard]] std::vector<float> from(const Tensor& row) const;

  std::string output;
  Pooling pooling = Pooling::graph;
  std::size_t width = 0;  ///< 0 if only running the graph tells.
};

}  // namespace ortune
