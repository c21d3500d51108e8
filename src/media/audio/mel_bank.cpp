#include "media/audio/mel_bank.h"

#include <kiss_fftr.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "ortune/transcriber.h"

namespace ortune {
namespace {

// The scale is linear up to the knee, and logarithmic above.
constexpr double kKneeHertz = 1000;
constexpr double kKneeMel = 15;

double mel_step() { return std::log(6.4) / 27; }

double to_hertz(double mel) {
  return mel < kKneeMel ? mel * kKneeHertz / kKneeMel
                        : kKneeHertz * std::exp((mel - kKneeMel) * mel_step());
}

}  // namespace

MelBank::MelBank(std::size_t bands, std::size_t fft_size) : size_(fft_size), filters_(bands) {
  const double top = kKneeMel + (std::log(kSampleRate / 2.0 / kKneeHertz) / mel_step());
  const auto edge = [&](std::size_t index) {
    return to_hertz(top * static_cast<double>(index) / static_cast<double>(bands + 1));
  };
  for (std::size_t band = 0; band < bands; ++band) {
    const double low = edge(band);
    const double peak = edge(band + 1);
    const double high = edge(band + 2);
    Filter& filter = filters_[band];
    for (std::size_t bin = 0; bin <= size_ / 2; ++bin) {
      const double hertz = static_cast<double>(bin) * kSampleRate / static_cast<double>(size_);
      const double height = std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
      if (height <= 0) continue;
      if (filter.weights.empty()) filter.first_bin = bin;
      filter.weights.push_back(static_cast<float>(height * 2 / (high - low)));
    }
  }
}

void MelBank::compute(std::size_t frames, const Cut& cut, std::span<float> powers,
                      std::size_t stride) const {
  std::size_t bytes = 0;
  kiss_fftr_alloc(static_cast<int>(size_), 0, nullptr, &bytes);
  std::vector<std::byte> memory(bytes);
  kiss_fftr_cfg transform = kiss_fftr_alloc(static_cast<int>(size_), 0, memory.data(), &bytes);
  std::vector<float> frame(size_);
  std::vector<kiss_fft_cpx> spectrum((size_ / 2) + 1);
  std::vector<float> power(spectrum.size());
  for (std::size_t time = 0; time < frames; ++time) {
    cut(time, frame);
    kiss_fftr(transform, frame.data(), spectrum.data());
    std::ranges::transform(spectrum, power.begin(),
                           [](kiss_fft_cpx bin) { return (bin.r * bin.r) + (bin.i * bin.i); });
    for (std::size_t at = time; const Filter& filter : filters_) {
      powers[at] = std::inner_product(filter.weights.begin(), filter.weights.end(),
                                      &power[filter.first_bin], 0.0F);
      at += stride;
    }
  }
}

std::vector<float> hann_window(std::size_t size, std::size_t period) {
  std::vector<float> window(size);
  for (std::size_t i = 0; i < size; ++i) {
    const double turn = static_cast<double>(i) / static_cast<double>(period);
    window[i] = static_cast<float>(0.5 - (0.5 * std::cos(2 * std::numbers::pi * turn)));
  }
  return window;
}

}  // namespace ortune
