#include "pipeline/bucket_sizes.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace ortune {

std::vector<int> choose_buckets(const std::vector<int>& sizes, const BucketCosts& costs) {
  struct Choice {
    double cost = INFINITY;
    std::vector<int> buckets;
  };
  std::map<int, double> counts;
  for (const int size : sizes) ++counts[size];
  const std::vector<std::pair<int, double>> seen(counts.begin(), counts.end());
  const double compile = costs.compile_share * std::accumulate(sizes.begin(), sizes.end(), 0.0);

  // After k rounds, `best[n]` serves the n smallest sizes with at most k buckets.
  std::vector<Choice> best(seen.size() + 1);
  best[0].cost = 0;
  for (std::size_t round = 0; round < std::max<std::size_t>(costs.most, 1); ++round) {
    for (std::size_t end = seen.size(); end > 0; --end) {
      const int bucket = seen[end - 1].first;
      double added = compile;
      for (std::size_t first = end; first-- > 0;) {
        added += seen[first].second * (bucket - seen[first].first);
        if (best[first].cost + added >= best[end].cost) continue;
        best[end] = {best[first].cost + added, best[first].buckets};
        best[end].buckets.push_back(bucket);
      }
    }
  }
  return best.back().buckets;
}

}  // namespace ortune
