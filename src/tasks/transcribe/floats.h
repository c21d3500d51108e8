#pragma once

// Modules in half precision may take and give half-precision tensors too.

#include "ortune/tensor.h"

namespace ortune {

/// Between float32 and float16. A tensor that has the type already is not copied.
Tensor converted(const Tensor& tensor, DataType type);

}  // namespace ortune
