#pragma once

#include <list>
#include <mutex>

#include "tasks/transcribe/whisper/alignment.h"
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
  [[nodiscard]] std::optional<AudioWindow> encoded(const Utterance& utterance) const;
  void decode(std::vector<AudioWindow*> windows);
  [[nodiscard]] Heard heard_in(const Utterance& utterance, const AudioWindow& window);

  Context context_;
  const SpeechSpec& spec_;
  Network network_;
  std::atomic<Token> likely_language_;
  std::mutex mutex_;
  std::list<DecoderCache> idle_caches_;
  std::once_flag aligner_loaded_;
  std::unique_ptr<Aligner> aligner_;
};

}  // namespace ortune
