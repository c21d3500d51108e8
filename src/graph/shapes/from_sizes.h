#pragma once

// Values that follow from the sizes of the inputs alone, as position encodings do.

#include "graph/passes/match.h"

namespace ortune {

/// Whether no element of any input has a bearing on it.
bool follows_from_sizes(const Editor& editor, const std::string& value);

/// Computes such values, as they would be if each tensor whose shape they read had one row, and
/// `length` along its other dynamic axes. Empty if that cannot be done.
Tensors sample_from_sizes(const Matcher& match, const std::vector<std::string>& values,
                          std::int64_t length, const Evaluator& evaluate);

}  // namespace ortune
