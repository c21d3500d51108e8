#pragma once

// Mixed precision: which layers are kept out of a lossy rewrite.

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "ortune/recipe.h"

namespace ortune {

/// The layers of a rewrite, the one that adds most error first.
class Ranking {
 public:
  explicit Ranking(const std::map<std::string, double>& errors);

  [[nodiscard]] std::size_t size() const { return layers_.size(); }
  /// How many to keep out next, after `kept` of them were too few and only `tolerable` of the
  /// squared error would have passed. It is always more than `kept`.
  [[nodiscard]] std::size_t more_than(std::size_t kept, double tolerable) const;
  /// `rewrite` less the first `kept` layers.
  [[nodiscard]] Rewrite without(Rewrite rewrite, std::size_t kept) const;

 private:
  std::vector<std::pair<double, std::string>> layers_;
};

}  // namespace ortune
