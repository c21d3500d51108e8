#pragma once

// Voice activity detection that needs no model.

#include <cstddef>
#include <span>
#include <vector>

#include "media/audio/log_mel.h"

namespace ortune {

/// Whether the audio is only silence, hum or steady noise, for which Whisper would invent words.
/// That is so if no band rises above its usual level. `samples` is the audio's length.
bool is_steady(const LogMel& mel, std::span<const float> features, std::size_t samples);

/// Detects pauses in speech. It examines whole blocks, so the result does not depend on the size of
/// the chunks that the audio arrives in.
class PauseDetector {
 public:
  static constexpr std::size_t kBlock = 800;

  explicit PauseDetector(double seconds);

  /// Whether `samples` hold sound followed by a pause. They must extend those of the last call.
  bool ends_in_pause(std::span<const float> samples);
  void reset() { levels_.clear(); }

 private:
  std::size_t quiet_blocks_;
  std::vector<float> levels_;  ///< In decibels.
};

}  // namespace ortune
