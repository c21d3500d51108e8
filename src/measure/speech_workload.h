#pragma once

#include "measure/workload.h"
#include "tasks/transcribe/speech_spec.h"

namespace ortune {

/// Each of `clips` holds one tensor of samples, and the model is given `call_size` at a time; with
/// 0, as many as there are. An answer is the text, and the logits of the tokens that were chosen.
/// `forced_tokens` is as in SpeechJob.
std::unique_ptr<Workload> speech_workload(const Context& context, SpeechSpec spec,
                                          const SessionOptions& options, std::vector<Tensors> clips,
                                          std::size_t call_size, std::size_t forced_tokens);

}  // namespace ortune
