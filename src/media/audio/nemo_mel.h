#pragma once

#include "media/audio/mel_bank.h"
#include "ortune/tensor.h"

namespace ortune {

/// NeMo's spectrogram: pre-emphasis, 25 ms Hann windows every 10 ms, and the logarithm of each mel
/// band. Safe to call from several threads.
class NemoMel {
 public:
  static constexpr std::size_t kHop = 160;

  /// With `normalised`, each band gets a mean of 0 and a variance of 1 over the clip.
  NemoMel(std::size_t bands, bool normalised);

  /// Float32 `[1, bands, frames]`. There must be at least two frames.
  [[nodiscard]] Tensor compute(std::span<const float> samples) const;

 private:
  MelBank bank_;
  std::vector<float> window_;
  bool normalised_;
};

/// Gives the values a mean of 0, and divides them by `deviation(sum of squares)`.
void standardise(std::span<float> values, const std::function<double(double)>& deviation);

}  // namespace ortune
