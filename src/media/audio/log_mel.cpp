#include "media/audio/log_mel.h"

#include <kiss_fftr.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "ortune/transcriber.h"

namespace ortune {
namespace {

constexpr std::size_t kSize = 400;
constexpr std::size_t kBins = (kSize / 2) + 1;
constexpr float kLeastPower = 1e-10F;
constexpr float kDecades = 8;

// The scale is linear up to the knee, and logarithmic above.
constexpr double kKneeHertz = 1000;
constexpr double kKneeMel = 15;

double mel_step() { return std::log(6.4) / 27; }

double to_hertz(double mel) {
  return mel < kKneeMel ? mel * kKneeHertz / kKneeMel
                        : kKneeHertz * std::exp((mel - kKneeMel) * mel_step());
}

/// KissFFT's tables and scratch space, in memory of our own.
class Transform {
 public:
  Transform() {
    std::size_t size = 0;
    kiss_fftr_alloc(kSize, 0, nullptr, &size);
    memory_.resize(size);
    state_ = kiss_fftr_alloc(kSize, 0, memory_.data(), &size);
  }

  void power(const std::array<float, kSize>& frame, std::array<float, kBins>& out) {
    kiss_fftr(state_, frame.data(), spectrum_.data());
    std::ranges::transform(spectrum_, out.begin(),
                           [](kiss_fft_cpx bin) { return (bin.r * bin.r) + (bin.i * bin.i); });
  }

 private:
  std::vector<std::byte> memory_;
  kiss_fftr_cfg state_;
  std::array<kiss_fft_cpx, kBins> spectrum_{};
};

}  // namespace

LogMel::LogMel(std::size_t bands, std::size_t frames)
    : frames_(frames), window_(kSize), filters_(bands) {
  for (std::size_t i = 0; i < kSize; ++i) {
    const double turn = static_cast<double>(i) / kSize;
    window_[i] = static_cast<float>(0.5 - (0.5 * std::cos(2 * std::numbers::pi * turn)));
  }
  const double top = kKneeMel + (std::log(kSampleRate / 2.0 / kKneeHertz) / mel_step());
  const auto edge = [&](std::size_t index) {
    return to_hertz(top * static_cast<double>(index) / static_cast<double>(bands + 1));
  };
  for (std::size_t band = 0; band < bands; ++band) {
    const double low = edge(band);
    const double peak = edge(band + 1);
    const double high = edge(band + 2);
    Filter& filter = filters_[band];
    for (std::size_t bin = 0; bin < kBins; ++bin) {
      const double hertz = static_cast<double>(bin) * kSampleRate / kSize;
      const double height = std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
      if (height <= 0) continue;
      if (filter.weights.empty()) filter.first_bin = bin;
      filter.weights.push_back(static_cast<float>(height * 2 / (high - low)));
    }
  }
}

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

void LogMel::compute(std::span<const float> samples, std::span<float> features) const {
  const std::size_t sounding = std::min(frames_, ((samples.size() + (kSize / 2)) / kHop) + 1);
  const float silence = std::log10(kLeastPower);
  std::ranges::fill(features, silence);
  float loudest = silence;

  Transform transform;
  std::array<float, kSize> frame{};
  std::array<float, kBins> power{};
  for (std::size_t time = 0; time < sounding; ++time) {
    cut_frame(samples, time, frame);
    transform.power(frame, power);
    for (std::size_t at = time; const Filter& filter : filters_) {
      const float sum = std::inner_product(filter.weights.begin(), filter.weights.end(),
                                           power.begin() + filter.first_bin, 0.0F);
      features[at] = std::log10(std::max(sum, kLeastPower));
      loudest = std::max(loudest, features[at]);
      at += frames_;
    }
  }
  for (float& value : features) value = (std::max(value, loudest - kDecades) + 4) / 4;
}

}  // namespace ortune
