#pragma once

#include "models/model_files.h"
#include "tasks/transcribe/whisper/speech_spec.h"

namespace ortune {

/// Sets the task, the declared language and the rules of `spec`, whose special tokens are known, as
/// transformers' `generate()` takes them from the model's files. Throws Error (`unsupported`) for a
/// key that changes the text and that ortune lacks, unless the options ask for greedy decoding.
void read_generation(const ModelFiles& files, SpeechSpec& spec);

}  // namespace ortune
