#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "ortune/export.h"

namespace ortune {

/// The places that look like a pattern, but were left unfused for the same reason. Their answers
/// are still right; only speed is lost.
struct FusionMiss {
  std::string reason;
  std::vector<std::string> values;  ///< The name of a value in the graph at each place.
};

/// What a rewrite found of one pattern.
struct FusionReport {
  std::string rewrite;  ///< Such as `fuse` or `kernels`.
  std::string module;   ///< As in Rewrite.
  /// `attention`, `layer_norm`, `gelu`, `qkv`, `embedding`, `linear`, `norm` or `packing`.
  std::string pattern;
  std::size_t matched = 0;
  std::vector<FusionMiss> missed;
  bool applied = true;  ///< False if the rewrite is not in use, and this is what it would find.
};

/// A sentence for each miss.
ORTUNE_API std::vector<std::string> describe_misses(const std::vector<FusionReport>& reports);

}  // namespace ortune
