#pragma once

#include "ortune/graph_info.h"

namespace ortune {

/// Whether it is a decoder's `[texts, heads, past length, width]`, which a text task leaves empty.
inline bool is_cache_input(const ValueInfo& input) {
  if (!input.name.starts_with("past") || !is_floating(input.type) || !input.shape) return false;
  const std::vector<Dimension>& shape = *input.shape;
  return shape.size() == 4 && shape[1].size && shape[2].size.value_or(0) == 0 && shape[3].size;
}

}  // namespace ortune
