#pragma once

// Mixed precision: which layers are kept out of the lossy rewrites.

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "measure/runner.h"

namespace ortune {

/// The layers of those rewrites, the one that adds most error first.
class Ranking {
 public:
  explicit Ranking(const std::map<std::string, double>& errors);

  [[nodiscard]] std::size_t size() const { return layers_.size(); }
  /// How many to keep out next, after `kept` of them were too few and only `tolerable` of the
  /// squared error would have passed. It is always more than `kept`.
  [[nodiscard]] std::size_t more_than(std::size_t kept, double tolerable) const;
  /// The candidate less the first `kept` layers.
  [[nodiscard]] Candidate without(Candidate candidate, std::size_t kept) const;

 private:
  std::vector<std::pair<double, std::string>> layers_;
};

/// The places of the rewrites that calibration gives layers to: those of the last one's module.
std::vector<std::size_t> calibrated_in(const Candidate& candidate);

/// Puts measured errors in the place of estimates. They keep the total of those that they replace,
/// so that they still rank among the other layers.
void refine(LayerErrors& errors, const LayerErrors& measured);

}  // namespace ortune
