#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "ortune/tensor.h"

namespace ortune {

/// Whisper's spectrogram: 25 ms Hann windows every 10 ms, Slaney's mel scale, and 80 dB of range.
/// Safe to call from several threads.
class LogMel {
 public:
  static constexpr std::size_t kHop = 160;
  static constexpr float kDecibelsAUnit = 40;

  LogMel(std::size_t bands, std::size_t frames);

  /// Fills `features` as `[bands, frames]`. Shorter audio is padded with silence.
  void compute(std::span<const float> samples, std::span<float> features) const;

  /// As the encoder takes it: `[1, bands, frames]`.
  [[nodiscard]] Shape shape() const {
    return {1, std::ssize(filters_), static_cast<std::int64_t>(frames_)};
  }
  [[nodiscard]] std::size_t bands() const { return filters_.size(); }
  [[nodiscard]] std::size_t frames() const { return frames_; }
  [[nodiscard]] std::size_t samples() const { return frames_ * kHop; }

 private:
  struct Filter {
    std::size_t first_bin = 0;
    std::vector<float> weights;
  };

  void cut_frame(std::span<const float> samples, std::size_t frame, std::span<float> out) const;

  std::size_t frames_;
  std::vector<float> window_;
  std::vector<Filter> filters_;
};

}  // namespace ortune
