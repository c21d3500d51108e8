#pragma once

// Whisper's decoder as two graphs for a device, where the keys and values stay.

#include "tasks/transcribe/module_loading.h"
#include "tasks/transcribe/whisper/speech_spec.h"

namespace ortune {

/// The first graph's added input: int32 `[2]`, the positions of the prompt to give logits for.
inline constexpr const char* kLogitPositions = "logit_positions";
/// The step graph's added output: each row's summary, as Logits reads it.
inline constexpr const char* kLogitSummary = "logit_summary";

/// The graph for the prompts or the one for the steps, with the role's rewrites. After `fp16`, its
/// keys and values are float16 too.
Model device_graph(const SpeechSpec& spec, const RoleLoader& loader, bool of_steps);

}  // namespace ortune
