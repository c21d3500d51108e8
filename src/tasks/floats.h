#pragma once

#include <span>

#include "ortune/graph_info.h"
#include "ortune/tensor.h"

namespace ortune {

/// From float32 to float16, or from any type to float32. A tensor that has the type already is not
/// copied.
Tensor converted(const Tensor& tensor, DataType type);

/// A float32 tensor that owns a copy of `values`. Its shape is `outer`, and then their number.
Tensor float_tensor(std::span<const float> values, Shape outer = {});

/// Whether it has no NaN or Inf.
bool is_finite(const Tensor& tensor);

/// A tensor of these numbers, in the input's own type.
Tensor integers_for(const ValueInfo& input, const std::vector<std::int64_t>& numbers, Shape shape);

}  // namespace ortune
