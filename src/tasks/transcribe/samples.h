#pragma once

// Inputs for the modules of a Whisper model, outside a transcription.

#include <cstddef>
#include <span>
#include <vector>

#include "tasks/transcribe/speech_spec.h"

namespace ortune {

/// The encoder's inputs for the first window of a clip.
Tensors feed_audio(const SpeechSpec& spec, std::span<const float> samples);

/// Valid inputs for any of the model's modules: a generated clip for an encoder, the prompt for a
/// first decoder, and a step in the middle of a sentence for the other decoders.
Tensors sample_inputs(const SpeechSpec& spec, const Model& module);

/// Sounds with the pitch, formants and rhythm of speech, but no words. They are the same each time.
/// Decode them with kGeneratedTokens forced.
std::vector<std::vector<float>> generate_clips(const SpeechSpec& spec, std::size_t count);
inline constexpr std::size_t kGeneratedTokens = 24;

}  // namespace ortune
