#pragma once

#include "tasks/classify/image_spec.h"
#include "tasks/transcribe/speech_spec.h"
#include "tune/prepare.h"

namespace ortune {

Prepared prepare_images(const Model& model, const ImageSpec& spec, const TuneOptions& options);
Prepared prepare_clips(const SpeechSpec& spec, const TuneOptions& options);

}  // namespace ortune
