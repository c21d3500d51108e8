#include "tasks/transcribe/samples.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "base/named.h"
#include "tasks/floats.h"
#include "tasks/transcribe/decoder_graph.h"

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

Tensor noise(std::mt19937& random, DataType type, const Shape& shape) {
  const Tensor tensor(DataType::float32, shape);
  for (float& value : tensor.mutable_data<float>()) value = static_cast<float>(draw(random, -1, 1));
  return converted(tensor, type);
}

}  // namespace

Tensors feed_audio(const SpeechSpec& spec, std::span<const float> samples) {
  const Model& encoder = spec.modules.encoder;
  const ValueInfo& input = require_floats(encoder, encoder.info().inputs, "input_features");
  const Tensor features(DataType::float32, spec.mel.shape());
  spec.mel.compute(samples.first(std::min(samples.size(), spec.mel.samples())),
                   features.mutable_data<float>());
  return {{input.name, converted(features, input.type)}};
}

Tensors sample_inputs(const SpeechSpec& spec, const Model& module) {
  const auto& declared = module.info().inputs;
  if (find_named(declared, "input_ids") == nullptr) {
    return feed_audio(spec, generate_clips(spec, 1).front());
  }
  const DecoderShape& shape = spec.shape;
  const DecoderGraph graph(module, shape);
  DecoderCache cache(shape, graph.cache_type(), 1);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed,cert-*): it is to repeat.
  if (find_named(declared, "past_key_values.0.decoder.key") == nullptr) {
    const Shape hidden{1, static_cast<std::int64_t>(shape.audio_positions),
                       static_cast<std::int64_t>(shape.heads * shape.head_size)};
    return graph
        .start(cache, 0, spec.prompt(spec.tokens.start + 1, false),
               noise(random, DataType::float32, hidden))
        .inputs;
  }
  cache.length = std::min(kGeneratedTokens, shape.text_positions / 2);
  Tensors inputs = graph.step(cache, std::vector{spec.tokens.end / 2}).inputs;
  for (auto& [name, tensor] : inputs) {
    if (name.starts_with("past_key_values.")) tensor = noise(random, tensor.type(), tensor.shape());
  }
  return inputs;
}

std::vector<std::vector<float>> generate_clips(const SpeechSpec& spec, std::size_t count) {
  std::vector<std::vector<float>> clips(count);
  for (unsigned seed = 1; std::vector<float>& clip : clips) {
    std::mt19937 random(seed++);
    while (clip.size() + kSyllable <= std::min(kClipSamples, spec.mel.samples())) {
      add_syllable(random, clip);
    }
  }
  return clips;
}

}  // namespace ortune
