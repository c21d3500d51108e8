#pragma once

#include "tasks/task.h"
#include "tasks/transcribe/speech_spec.h"

namespace ortune {

const TaskSpec& transcribe_task();

/// For `spec.modules.encoder`. `spec` must outlive it.
GraphUse speech_use(const SpeechSpec& spec);

}  // namespace ortune
