#pragma once

// Telling speech from its absence, without the model.

#include <cstddef>
#include <span>
#include <vector>

#include "media/audio/log_mel.h"

namespace ortune {

/// Whether no part of the spectrum ever rises above its usual level: silence, hum or steady noise,
/// for which Whisper would invent words. `features` are those of so many `samples`.
bool is_steady(const LogMel& mel, std::span<const float> features, std::size_t samples);

/// Finds where a speaker stops. It looks at whole blocks, so the answer does not depend on the
/// pieces in which the audio arrives.
class PauseDetector {
 public:
  static constexpr std::size_t kBlock = 800;

  explicit PauseDetector(double seconds);

  /// Whether `samples` have sound, and then end in a pause. They extend those of the last call.
  bool ends_in_pause(std::span<const float> samples);
  void reset() { levels_.clear(); }

 private:
  std::size_t quiet_blocks_;
  std::vector<float> levels_;  ///< In decibels.
};

}  // namespace ortune
