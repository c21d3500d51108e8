#pragma once

// What tuning and explaining need of a Whisper model:
//
//   SpeechModules::is_speech(model)      whether it is one; any of its modules will do
//   SpeechSpec::read(context, model)     its modules and rules, in any process
//   SpeechPipeline(context, spec, ...)   loads it; hear() gives each clip's text and logits, and a
//                                        CallObserver sees the real inputs of each module

#include <cstddef>
#include <span>
#include <vector>

#include "engine/configure.h"
#include "tasks/transcribe/speech_pipeline.h"

namespace ortune {

/// For `spec.modules.encoder`. `spec` must outlive it.
GraphUse speech_task(const SpeechSpec& spec);

/// `batch` is how many clips a stream decodes together.
Settings speech_defaults(int threads, Goal goal);

/// The encoder's inputs for the first window of a clip.
Tensors feed_audio(const SpeechSpec& spec, std::span<const float> samples);

/// Valid inputs for any of the model's modules: a generated clip for an encoder, the prompt for a
/// first decoder, and a step in the middle of a sentence for the other decoders.
Tensors sample_inputs(const SpeechSpec& spec, const Model& module);

/// Sounds with the pitch, formants and rhythm of speech, but no words. They are the same each time.
/// Hear them with kGeneratedTokens forced.
std::vector<std::vector<float>> generate_clips(const SpeechSpec& spec, std::size_t count);
inline constexpr std::size_t kGeneratedTokens = 24;

}  // namespace ortune
