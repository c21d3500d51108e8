#pragma once

#include <optional>
#include <vector>

#include "graph/passes/match.h"

namespace ortune {

/// A mask that hides the padding, and otherwise depends only on how far a key is from its query.
struct MaskKind {
  /// How many keys a query sees on each side, counting its own. 0 is all of them.
  std::int64_t back = 0;
  std::int64_t ahead = 0;
  /// ALiBi: what each step of distance takes off the score, by head or for all heads. May be empty.
  std::vector<float> slopes;
};

/// What the attention bias `bias` is for texts that are padded on the right, as the input `mask`
/// says. Exporters build masks in too many ways to match, so this computes the bias: for a text
/// that is longer than any size in the nodes that build it, and for a padded batch. `match` must
/// have Premise::texts.
std::optional<MaskKind> mask_kind(const Matcher& match, const std::string& bias,
                                  const std::string& mask, const Evaluator& evaluate);

}  // namespace ortune
