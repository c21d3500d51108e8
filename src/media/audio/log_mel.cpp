#include "media/audio/log_mel.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "ortune/transcriber.h"

namespace ortune {
namespace {

constexpr std::size_t kSize = 400;
constexpr float kLeastPower = 1e-10F;
constexpr float kDecades = 8;

}  // namespace

LogMel::LogMel(std::size_t bands, std::size_t frames)
    : frames_(frames), window_(hann_window(kSize, kSize)), bank_(bands, kSize) {}

// Frames are centred, so the signal is padded by reflection at both ends.
void LogMel::cut_frame(std::span<const float> samples, std::size_t frame,
                       std::span<float> out) const {
  const auto first = static_cast<std::ptrdiff_t>(frame * kHop) - std::ptrdiff_t{kSize / 2};
  if (first >= 0 && first + kSize <= samples.size()) {
    std::ranges::transform(samples.subspan(first, kSize), window_, out.begin(), std::multiplies{});
    return;
  }
  const auto last = static_cast<std::ptrdiff_t>(this->samples()) - 1;
  for (std::size_t i = 0; i < kSize; ++i) {
    std::ptrdiff_t at = std::abs(first + static_cast<std::ptrdiff_t>(i));
    if (at > last) at = (2 * last) - at;
    out[i] = at < std::ssize(samples) ? samples[at] * window_[i] : 0;
  }
}

Tensor LogMel::features_of(std::span<const float> audio) const {
  audio = audio.first(std::min(audio.size(), samples()));
  const Tensor features(DataType::float32, shape());
  const auto values = features.mutable_data<float>();
  const std::size_t sounding = std::min(frames_, ((audio.size() + (kSize / 2)) / kHop) + 1);
  bank_.compute(
      sounding, [&](std::size_t frame, std::span<float> out) { cut_frame(audio, frame, out); },
      values, frames_);
  const float silence = std::log10(kLeastPower);
  for (float& value : values) value = value <= kLeastPower ? silence : std::log10(value);
  const float loudest = std::ranges::max(values);
  for (float& value : values) value = (std::max(value, loudest - kDecades) + 4) / 4;
  return features;
}

void LogMel::check_declared(const Json& config) const {
  const std::vector<std::pair<const char*, Json>> computed{
      {"sampling_rate", kSampleRate},
      {"n_fft", 400},
      {"hop_length", kHop},
      {"feature_size", bands()},
      {"chunk_length", static_cast<double>(samples()) / kSampleRate},
      {"dither", 0},
      {"padding_side", "right"},
      {"padding_value", 0}};
  for (const auto& [key, usual] : computed) {
    if (const Json& value = member(config, key); !value.is_null() && value != usual) {
      reject_json(fmt::format("`{}` can only be {} for this model", key, usual.dump()));
    }
  }
}

}  // namespace ortune
