#pragma once

// Lets the utterances of independent callers, such as a server's requests, share a model's calls.

#include "tasks/transcribe/speech_model.h"

namespace ortune {

struct TurnLimits {
  std::size_t streams = 1;  ///< The turns that run at once.
  std::size_t utterances = 1;
  std::size_t samples = 0;  ///< Of a turn, so that a short clip never waits long.
};

/// Callers wait for a free stream in order, and the first one takes those behind it along. So a
/// long recording gives way after each utterance. A caller's failure is only its own.
std::unique_ptr<Recogniser> in_shared_turns(std::unique_ptr<Recogniser> model, TurnLimits limits);

}  // namespace ortune
