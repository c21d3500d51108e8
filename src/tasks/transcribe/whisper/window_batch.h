#pragma once

#include <atomic>
#include <cstddef>
#include <span>
#include <vector>

#include "tasks/transcribe/whisper/decoder.h"
#include "tasks/transcribe/whisper/hypothesis.h"

namespace ortune {

/// Up to 30 s of audio, encoded.
struct AudioWindow {
  EncodedAudio audio;
  Prompt prompt;
  double seconds = 0;
  /// If not 0, so many preset tokens are fed, whatever the model would choose.
  std::size_t forced_tokens = 0;
  bool may_retry = false;
  std::optional<Hypothesis> best;  ///< Of the tries so far.
};

struct Decoding {
  const Context& context;
  const SpeechSpec& spec;
  /// The language found last. It is tried first, and then detection seldom costs a call.
  std::atomic<Token>& likely_language;
  float temperature = 0;
};

/// Tries each window once, and sets its language if that is unknown. Those whose prompts are as
/// long advance in one call a token, because a step's time goes into reading the weights.
void decode_windows(const Decoding& decoding, DecoderRows& rows, std::vector<AudioWindow*> windows);

}  // namespace ortune
