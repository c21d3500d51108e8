#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "ortune/model.h"
#include "ortune/shape_ranges.h"

namespace ortune {

using Shapes = std::map<std::string, Shape>;

/// ShapeRanges, applied to one graph.
struct Ranges {
  /// Throws Error (`invalid_argument`) for a name that the graph lacks, or sizes that do not fit.
  static Ranges resolve(const GraphInfo& graph, const ShapeRanges& given);

  // Shapes for each dynamic input whose dimensions all have a range.
  Shapes min;
  Shapes opt;
  Shapes max;
  std::map<std::string, DimensionRange> dims;  ///< The named dimensions that have a range.
  std::vector<std::string> open;               ///< The dimensions that have no range.
};

/// The model with each named dimension fixed whose range is a single size.
Model with_fixed_dimensions(const Model& model, const ShapeRanges& given);

/// `images:1x3x640x640,mask:1x640`, as TensorRT reads it.
std::string profile_text(const Shapes& shapes);

/// The names of the inputs' dimensions, each once.
std::vector<std::string> dimension_names(const GraphInfo& graph);

/// Whether `shape` has the input's rank and all of its fixed sizes.
bool shape_fits(const ValueInfo& input, const Shape& shape);

// As plan format 1 holds them.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DimensionRange, min, opt, max)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ShapeRanges, dims, shapes, min_shapes, opt_shapes, max_shapes)

}  // namespace ortune
