#pragma once

// Transducers and CTC models. Both take audio of any length, and give tokens frame by frame.

#include "tasks/transcribe/speech_model.h"

namespace ortune {

std::shared_ptr<const SpeechModel> read_frame_model(const SpeechModules& modules,
                                                    const TranscribeOptions& options);

}  // namespace ortune
