#pragma once

// Attention masks hide a key with a number such as -3.4e38, which float16 cannot hold. Any number
// that is low enough does the same, so `fp16` clamps a mask where it meets the scores.

#include <map>
#include <set>
#include <string>
#include <vector>

#include "graph/passes/match.h"

namespace ortune {

/// What masks are clamped to. Three of them and a score still add up to a finite float16, so a row
/// that hides every key gives no NaN.
inline constexpr float kClampedMask = 16384;

/// Adds the node that clamps a float32 mask.
std::string clamped_mask(const NodeBuilder& make, const std::string& mask);

/// Follows masks through a document. It must be shown the nodes in order, outer scopes first.
class ScoreMasks {
 public:
  /// Notes what the node gives. Returns whether it masks scores, or takes masked scores on to their
  /// softmax. It can then compute in float16, if the inputs that needs_clamp() names are clamped.
  bool follow(const Editor& editor, const Node& node);

  /// These masked scores must not be clamped.
  void forget(const std::string& value) { scores_.erase(value); }

  [[nodiscard]] bool needs_clamp(const std::string& value) const {
    return masks_.contains(value) || scores_.contains(value);
  }
  /// The values whose range decides whether this one fits once it is clamped: none for a mask, the
  /// plain scores for masked ones, and otherwise itself.
  [[nodiscard]] std::vector<std::string> unmasked(const std::string& value) const;

 private:
  [[nodiscard]] bool meets_scores(const Editor& editor, const Node& node) const;

  std::set<std::string> masks_;
  std::map<std::string, std::vector<std::string>> scores_;
};

}  // namespace ortune
