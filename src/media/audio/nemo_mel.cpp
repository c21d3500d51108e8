#include "media/audio/nemo_mel.h"

#include <cmath>
#include <numeric>

namespace ortune {

NemoMel::NemoMel(std::size_t bands, bool normalised)
    : bank_(bands, 512), window_(hann_window(400, 399)), normalised_(normalised) {}

Tensor NemoMel::compute(std::span<const float> samples) const {
  constexpr float kEmphasis = 0.97F;
  constexpr float kLeastPower = 0x1p-24F;
  const std::size_t frames = samples.size() / kHop;
  const Tensor features(DataType::float32, {1, static_cast<std::int64_t>(bank_.bands()),
                                            static_cast<std::int64_t>(frames)});
  const auto values = features.mutable_data<float>();
  // Frames are centred, and a place before the clip wraps round to one past its end.
  const auto cut = [&](std::size_t frame, std::span<float> out) {
    for (std::size_t i = 0; i < window_.size(); ++i) {
      const std::size_t at = (frame * kHop) + i - (window_.size() / 2);
      out[i] = at < samples.size()
                   ? (samples[at] - (at > 0 ? kEmphasis * samples[at - 1] : 0)) * window_[i]
                   : 0;
    }
  };
  bank_.compute(frames, cut, values, frames);
  for (float& value : values) value = std::log(value + kLeastPower);
  for (std::size_t band = 0; normalised_ && band < bank_.bands(); ++band) {
    standardise(values.subspan(band * frames, frames), [&](double squares) {
      return std::sqrt(squares / static_cast<double>(frames - 1)) + 1e-5;
    });
  }
  return features;
}

void standardise(std::span<float> values, const std::function<double(double)>& deviation) {
  const double mean =
      std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  double squares = 0;
  for (const float value : values) squares += (value - mean) * (value - mean);
  const double factor = 1 / deviation(squares);
  for (float& value : values) value = static_cast<float>((value - mean) * factor);
}

}  // namespace ortune
