#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "ortune/detector.h"
#include "tasks/quality.h"

namespace ortune {

using Box = std::array<float, 4>;  ///< As in Detection.

/// Which of a graph's candidates are objects.
struct BoxLimits {
  double threshold = 0;
  double max_overlap = 1;  ///< 1 suppresses nothing.
  std::size_t max_objects = 0;
};

/// Intersection over union.
double overlap_of(const Box& a, const Box& b);

/// The best of `candidates`, best first, less those that a better one of their class overlaps.
Detections select_objects(Detections candidates, const BoxLimits& limits);

/// How far under the threshold the partner of a box may score. Any noise moves some boxes across
/// the threshold, and that says nothing of how much noise there is.
inline constexpr double kScoreSlack = 0.05;

/// As the first two outputs of an answer to the gate, in an order that rounding does not change.
Tensors boxes_answer(Detections objects);

/// The share of the boxes over `threshold`, in either list of such answers, that have a partner in
/// the other: one of the same class, with an overlap of 0.75 or more.
Measured box_quality(const Results& reference, const Results& actual, double threshold);

}  // namespace ortune
