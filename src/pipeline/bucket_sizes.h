#pragma once

#include <cstddef>
#include <vector>

namespace ortune {

struct BucketCosts {
  /// What one more bucket costs, as a share of all the work that the buckets will do.
  double compile_share = 0;
  std::size_t most = 1;  ///< As many as there is memory for.
};

/// The buckets, ascending, for which the padding of calls of these sizes and the compiling come to
/// the least. The largest holds the largest call.
std::vector<int> choose_buckets(const std::vector<int>& sizes, const BucketCosts& costs);

}  // namespace ortune
