#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "ortune/tensor.h"

namespace ortune {

struct DimensionRange {
  std::int64_t min = 1;
  std::int64_t opt = 1;  ///< The usual size, which providers compile their fastest code for.
  std::int64_t max = 1;

  friend bool operator==(const DimensionRange&, const DimensionRange&) = default;
};

/// The sizes that a model's dynamic dimensions will have. They feed providers' shape profiles and
/// the warm-up, and a named dimension with only one size is fixed in the graph.
struct ShapeRanges {
  [[nodiscard]] bool empty() const {
    return dims.empty() && shapes.empty() && min_shapes.empty() && opt_shapes.empty() &&
           max_shapes.empty();
  }

  std::map<std::string, DimensionRange> dims;  ///< By the dimension's name.
  /// By the input's name. `shapes` stands for whichever of the other three lacks that input.
  std::map<std::string, Shape> shapes;
  std::map<std::string, Shape> min_shapes;
  std::map<std::string, Shape> opt_shapes;
  std::map<std::string, Shape> max_shapes;

  friend bool operator==(const ShapeRanges&, const ShapeRanges&) = default;
};

/// `8`, `1:64` (whose usual size is 64) or `1:8:64`. Throws Error (`invalid_argument`).
ORTUNE_API DimensionRange parse_range(std::string_view text);

/// `1x3x224x224` or `[1,3,224,224]`. Throws the same.
ORTUNE_API Shape parse_shape(std::string_view text);

}  // namespace ortune
