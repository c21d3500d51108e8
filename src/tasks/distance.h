#pragma once

#include "ortune/tensor.h"

namespace ortune {

struct Distance {
  /// ‖actual − reference‖ / ‖reference‖. Labels, indices and strings have no "nearly", so for those
  /// it is 0 or infinite. It is also infinite when types or shapes differ.
  double relative_error = 0;
  double cosine = 1;
  bool finite = true;  ///< Whether `actual` is free of NaN and Inf.
};

Distance distance(const Tensor& reference, const Tensor& actual);

}  // namespace ortune
