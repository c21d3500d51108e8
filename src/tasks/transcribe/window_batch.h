#pragma once

#include <atomic>
#include <cstddef>
#include <span>
#include <vector>

#include "tasks/transcribe/network.h"
#include "tasks/transcribe/recording.h"

namespace ortune {

/// What the streams of one loaded model share.
struct Decoding {
  const Context& context;
  const SpeechSpec& spec;
  const Network& network;
  /// The language found last. It is tried first, and then detection seldom costs a call.
  std::atomic<Token>& likely_language;
  /// If not 0, so many preset tokens are fed, whatever the model would choose.
  std::size_t forced_tokens = 0;
};

/// Decodes the current window of each recording, and sets its language if that is unknown. All rows
/// advance in one call a token, because a step's time goes into reading the weights.
std::vector<Hypothesis> decode_windows(const Decoding& decoding, DecoderCache& cache,
                                       std::span<Recording* const> recordings);

}  // namespace ortune
