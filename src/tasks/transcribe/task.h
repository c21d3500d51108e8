#pragma once

#include "tasks/list.h"
#include "tasks/transcribe/speech_spec.h"

namespace ortune {

/// For `spec.modules.encoder`. `spec` must outlive it.
GraphUse speech_use(const SpeechSpec& spec);

}  // namespace ortune
