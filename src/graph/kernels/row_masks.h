#pragma once

// A speech encoder masks the padded frames of its feature maps before and after each layer. Those
// maps are its largest tensors, so the next convolution applies the mask as it reads them.

#include "graph/passes/match.h"

namespace ortune {

/// Leaves each such mask unexpanded, moves it past a ReLU, and drops a repeat of it.
void gather_row_masks(Editor& editor);

struct MaskedRows {
  std::string map;
  std::string gains;  ///< `[pictures, 1, rows, 1]`.
};

/// Nothing unless `value` is a feature map times such a mask.
std::optional<MaskedRows> masked_rows(const Matcher& match, const std::string& value);

}  // namespace ortune
