#include "tasks/transcribe/samples.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "ortune/transcriber.h"
#include "tasks/floats.h"

namespace ortune {
namespace {

constexpr std::size_t kClipSamples = std::size_t{6} * kSampleRate;
constexpr std::size_t kSyllable = kSampleRate / 4;

/// Evenly from `low` to `high`, and alike in every standard library.
double draw(std::mt19937& random, double low, double high) {
  return low + ((high - low) * static_cast<double>(random()) / std::mt19937::max());
}

/// Harmonics of one pitch under two formants, swelling and fading over a faint hiss.
void add_syllable(std::mt19937& random, std::vector<float>& clip) {
  constexpr double kHighest = 3000;
  constexpr double kFormantWidth = 200;
  const double pitch = draw(random, 100, 220);
  const std::array formants{draw(random, 300, 800), draw(random, 900, 2400)};
  const double loudness = draw(random, 0.01, 0.1);
  std::vector<double> wave(kSyllable);
  for (int harmonic = 1; harmonic * pitch < kHighest; ++harmonic) {
    const double hertz = harmonic * pitch;
    double gain = 0;
    for (const double each : formants) {
      gain += 1 / (1 + std::pow((hertz - each) / kFormantWidth, 2));
    }
    for (int at = 0; double& sample : wave) {
      sample += gain * std::sin(2 * std::numbers::pi * hertz * at++ / kSampleRate);
    }
  }
  for (int at = 0; const double sample : wave) {
    const double swell = std::sin(std::numbers::pi * at++ / kSyllable);
    clip.push_back(static_cast<float>((loudness * swell * sample) + draw(random, -1e-3, 1e-3)));
  }
}

}  // namespace

Tensor noise_tensor(unsigned seed, DataType type, const Shape& shape) {
  std::mt19937 random(seed);
  const Tensor tensor(DataType::float32, shape);
  for (float& value : tensor.mutable_data<float>()) value = static_cast<float>(draw(random, -1, 1));
  return converted(tensor, type);
}

std::vector<std::vector<float>> generate_clips(std::size_t longest, std::size_t count) {
  std::vector<std::vector<float>> clips(count);
  for (unsigned seed = 1; std::vector<float>& clip : clips) {
    std::mt19937 random(seed++);
    while (clip.size() + kSyllable <= std::min(kClipSamples, longest)) {
      add_syllable(random, clip);
    }
  }
  return clips;
}

}  // namespace ortune
