#pragma once

#include "tasks/transcribe/speech_model.h"

namespace ortune {

/// When the device runs out of memory, the utterances are tried again in two halves.
std::unique_ptr<Recogniser> halving_when_full(Context context, std::unique_ptr<Recogniser> model);

}  // namespace ortune
