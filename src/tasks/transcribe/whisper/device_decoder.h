#pragma once

#include "tasks/transcribe/module_loading.h"
#include "tasks/transcribe/whisper/decoder.h"

namespace ortune {

/// A decoder whose keys and values stay on its device. A step uploads the tokens, and downloads a
/// summary of the logits. Null if the role's provider cannot keep values. `spec` must outlive it.
std::unique_ptr<WhisperDecoder> load_device_decoder(const SpeechSpec& spec,
                                                    const RoleLoader& loader);

}  // namespace ortune
