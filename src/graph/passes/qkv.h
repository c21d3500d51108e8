#pragma once

#include <vector>

#include "ortune/tensor.h"

namespace ortune {

/// Joins float32 matrices that have the same number of rows.
Tensor side_by_side(const std::vector<Tensor>& matrices);

}  // namespace ortune
