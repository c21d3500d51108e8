#pragma once

#include "tasks/transcribe/module_loading.h"
#include "tasks/transcribe/whisper/decoder.h"

namespace ortune {

/// A decoder whose keys and values are in the host's memory. `spec` must outlive it.
std::unique_ptr<WhisperDecoder> load_host_decoder(const SpeechSpec& spec, const RoleLoader& loader);

}  // namespace ortune
