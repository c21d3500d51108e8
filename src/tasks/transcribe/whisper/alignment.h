#pragma once

// The times of Whisper's words, from where its decoder attends to as it reads them.

#include "engine/engine.h"
#include "tasks/transcribe/speech_model.h"
#include "tasks/transcribe/whisper/speech_spec.h"

namespace ortune {

struct SaidToken {
  Token token = 0;
  double probability = 0;
  double start = 0;
  double end = 0;
};

/// A second copy of the decoder, on the CPU, that gives its cross-attention weights.
class Aligner {
 public:
  Aligner(const Context& context, const SpeechSpec& spec, const SpeechPlacement& placement);

  /// Sets the times of the tokens, which are the text of a window of so many samples.
  void time(Prompt prompt, const Tensor& hidden, std::size_t samples,
            std::span<SaidToken> said) const;

 private:
  const SpeechSpec& spec_;
  std::map<std::size_t, std::vector<std::size_t>> heads_;  ///< By layer, as the outputs are.
  std::unique_ptr<Engine> engine_;
};

std::vector<Word> words_of(const SpeechSpec& spec, std::span<const SaidToken> said,
                           const std::string& language);

}  // namespace ortune
