#pragma once

#include <mutex>

#include "pipeline/streams.h"
#include "tasks/transcribe/whisper/alignment.h"
#include "tasks/transcribe/whisper/network.h"
#include "tasks/transcribe/whisper/window_batch.h"

namespace ortune {

class WhisperRecogniser final : public Recogniser {
 public:
  WhisperRecogniser(Context context, const SpeechSpec& spec, const SpeechModel& model,
                    const TranscribeOptions& own, const SessionOptions& session);

  [[nodiscard]] std::vector<Heard> recognise(std::span<const Utterance> utterances) override;
  [[nodiscard]] const SpeechPlacement& placement() const override { return network_.placement(); }

 private:
  /// Nothing for a sound in which Whisper would only invent words.
  [[nodiscard]] std::optional<Tensor> features_of(const Utterance& utterance) const;
  [[nodiscard]] AudioWindow window_for(const Utterance& utterance, EncodedAudio audio) const;
  void decode(std::vector<AudioWindow*> windows);
  [[nodiscard]] Heard heard_in(const Utterance& utterance, const AudioWindow& window);

  Context context_;
  const SpeechSpec& spec_;
  Network network_;
  std::atomic<Token> likely_language_;
  Streams preparers_;
  std::once_flag aligner_loaded_;
  std::unique_ptr<Aligner> aligner_;
};

}  // namespace ortune
