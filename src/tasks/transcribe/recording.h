#pragma once

#include "tasks/transcribe/clip_reader.h"

namespace ortune {

/// One clip on its way to text.
class Recording {
 public:
  using OnSegment = std::function<void(const Segment&)>;

  /// Without `on_segment`, the segments are kept in the transcript. `asked` must outlive it.
  Recording(const Context& context, const SpeechModel& model, const VoiceDetector* detector,
            const TranscribeOptions& asked, AudioSource audio, OnSegment on_segment);

  /// Moves to the next utterance. False at the end of the audio.
  bool next();
  [[nodiscard]] const Utterance& utterance() const { return utterance_; }
  /// Takes what the model made of it.
  void accept(Heard heard);
  [[nodiscard]] Transcript finish();

 private:
  /// From times in the utterance to times in the clip.
  void place(double& start, double& end) const;
  void show_draft(const std::vector<Segment>& segments);

  const TranscribeOptions& asked_;
  OnSegment on_segment_;
  ClipReader reader_;
  Utterance utterance_;
  std::string draft_;  ///< The last one that was shown, until a segment replaces it.
  Transcript transcript_;
};

}  // namespace ortune
