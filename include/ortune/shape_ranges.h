#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "ortune/tensor.h"

namespace ortune {

struct DimensionRange {
  std::int64_t min = 1;
  std::int64_t opt = 1;  ///< The typical size, which providers optimise for.
  std::int64_t max = 1;

  friend bool operator==(const DimensionRange&, const DimensionRange&) = default;
};

/// The sizes that a model's dynamic dimensions will have. They are used for providers' shape
/// profiles and for warm-up. A named dimension with a single size is fixed in the graph.
struct ShapeRanges {
  [[nodiscard]] bool empty() const {
    return dims.empty() && shapes.empty() && min_shapes.empty() && opt_shapes.empty() &&
           max_shapes.empty();
  }

  std::map<std::string, DimensionRange> dims;  ///< By the dimension's name.
  /// By input name. `shapes` is the fallback for an input that one of the other three omits.
  std::map<std::string, Shape> shapes;
  std::map<std::string, Shape> min_shapes;
  std::map<std::string, Shape> opt_shapes;
  std::map<std::string, Shape> max_shapes;

  friend bool operator==(const ShapeRanges&, const ShapeRanges&) = default;
};

/// Parses `SIZE`, `MIN:MAX` (where `opt` is MAX) or `MIN:OPT:MAX`. Throws Error
/// (`invalid_argument`).
ORTUNE_API DimensionRange parse_range(std::string_view text);

/// Parses `1x3x224x224` or `[1,3,224,224]`. Throws Error (`invalid_argument`).
ORTUNE_API Shape parse_shape(std::string_view text);

}  // namespace ortune
