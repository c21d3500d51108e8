#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/json.h"
#include "media/audio/mel_bank.h"
#include "ortune/tensor.h"

namespace ortune {

/// Whisper's spectrogram: 25 ms Hann windows every 10 ms, Slaney's mel scale, and 80 dB of range.
/// Safe to call from several threads.
class LogMel {
 public:
  static constexpr std::size_t kHop = 160;
  static constexpr float kDecibelsAUnit = 40;

  LogMel(std::size_t bands, std::size_t frames);

  /// Of the first samples(). Shorter audio is padded with silence.
  [[nodiscard]] Tensor features_of(std::span<const float> audio) const;

  /// Throws Json::exception if a preprocessor_config.json describes other features.
  void check_declared(const Json& config) const;

  /// As the encoder takes it: `[1, bands, frames]`.
  [[nodiscard]] Shape shape() const {
    return {1, static_cast<std::int64_t>(bands()), static_cast<std::int64_t>(frames_)};
  }
  [[nodiscard]] std::size_t bands() const { return bank_.bands(); }
  [[nodiscard]] std::size_t frames() const { return frames_; }
  [[nodiscard]] std::size_t samples() const { return frames_ * kHop; }

 private:
  void cut_frame(std::span<const float> samples, std::size_t frame, std::span<float> out) const;

  std::size_t frames_;
  std::vector<float> window_;
  MelBank bank_;
};

}  // namespace ortune
