#pragma once

#include "tasks/transcribe/speech_model.h"

namespace ortune {

std::shared_ptr<const SpeechModel> read_whisper(const SpeechModules& modules,
                                                const TranscribeOptions& options);

}  // namespace ortune
