#pragma once

// The residual stream of a pre-norm transformer can outgrow float16: ModernBERT's reaches 26,000.
// Only norms read it, and they cancel any factor, so it can be kept at a smaller scale.

#include <set>
#include <string>
#include <vector>

#include "graph/editor.h"

namespace ortune {

struct ResidualStream {
  std::vector<Node*> sums;
  /// What shrinks with it: the sums' results, and the results of the GEMMs that only they read.
  std::set<std::string> values;
  bool gated = false;  ///< A gated feed-forward layer writes to it. Those give the largest values.
};

/// The editor must be tidy.
std::vector<ResidualStream> find_residual_streams(const Editor& editor);

/// Divides the stream by `2^shift`, in the weights that write to it and the epsilons that read it.
/// Its values keep their names, by which plans list them. Returns the results of the Mul nodes that
/// it adds for what has no weights.
std::vector<std::string> shrink(Editor& editor, const ResidualStream& stream, int shift);

}  // namespace ortune
