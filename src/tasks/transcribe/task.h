#pragma once

#include "tasks/list.h"
#include "tasks/transcribe/speech_model.h"

namespace ortune {

/// For `spec.modules.encoder`. `model` must outlive it.
GraphUse speech_use(const SpeechModel& model);

}  // namespace ortune
