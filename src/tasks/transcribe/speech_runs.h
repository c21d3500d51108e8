#pragma once

// Where a clip has speech, and where it is best cut. Places are samples from the clip's start.

#include <cstdint>
#include <deque>
#include <optional>

#include "tasks/transcribe/voice_detector.h"

namespace ortune {

struct Stretch {
  [[nodiscard]] std::uint64_t size() const { return end - start; }

  std::uint64_t start = 0;
  std::uint64_t end = 0;
};

/// The runs of speech in one clip, as it is heard.
class SpeechRuns {
 public:
  explicit SpeechRuns(const VoiceDetector& detector) : detector_(detector) {}

  /// Takes the next samples, in pieces of any size. An empty one ends the clip.
  void hear(std::span<const float> samples);
  void forget_before(std::uint64_t place);

  /// In order. The last one may still grow.
  [[nodiscard]] const std::deque<Stretch>& runs() const { return runs_; }
  /// Up to here, no other speech can turn up.
  [[nodiscard]] std::uint64_t settled() const { return rising_.value_or(judged_); }

  /// Moves the ends of a span of seconds out of any pause that they are in.
  void trim(double& start, double& end) const;

 private:
  void judge(float probability);

  const VoiceDetector& detector_;
  VoiceDetector::State state_;
  std::vector<float> pending_;
  std::uint64_t judged_ = 0;
  std::optional<std::uint64_t> rising_;  ///< The start of a sound that is still too short to count.
  bool speaking_ = false;
  std::deque<Stretch> runs_;
};

/// The middle of the quietest 0.1 s in `samples`, which are at least that long.
std::size_t quietest_place(std::span<const float> samples);

}  // namespace ortune
