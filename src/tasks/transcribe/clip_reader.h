#pragma once

#include "media/audio/activity.h"
#include "tasks/transcribe/speech_model.h"
#include "tasks/transcribe/speech_runs.h"

namespace ortune {

/// Cuts one clip into utterances as it is read. Only about one of them is in memory.
class ClipReader {
 public:
  /// `detector` may be null. With `drafts`, an unfinished utterance is given now and then too.
  ClipReader(const Context& context, const SpeechModel& model, const VoiceDetector* detector,
             AudioSource audio, bool drafts);

  /// Its samples last until the next call. Nothing at the end of the audio.
  std::optional<Utterance> next();
  /// The last utterance is done with up to here.
  void advance(std::size_t samples);
  /// For a model that stopped after its last word: what is left of that word is not worth decoding.
  void skip_end_of_word();

  /// Where the last utterance starts. At the end, that is the length of the audio.
  [[nodiscard]] std::uint64_t offset() const { return offset_; }
  /// As SpeechRuns::trim(), if there is a detector.
  void trim(double& start, double& end) const;

 private:
  void read_piece();
  [[nodiscard]] std::uint64_t read() const { return offset_ + samples_.size(); }
  /// These two give the length of the utterance at offset(), once that is known.
  std::optional<std::size_t> end_by_speech();
  std::optional<std::size_t> end_by_level();
  [[nodiscard]] std::size_t end_of_longest() const;
  bool is_draft_due();

  const Context& context_;
  const SpeechModel& model_;
  AudioSource audio_;
  std::optional<double> pause_;
  bool drafts_;
  std::optional<SpeechRuns> speech_;
  std::optional<PauseDetector> levels_;
  std::vector<float> samples_;
  std::uint64_t offset_ = 0;
  bool ended_ = false;
  bool has_waited_ = false;  ///< For the last piece, as one does for a live speaker.
  std::uint64_t drafted_ = 0;
};

/// `samples` must outlive it.
AudioSource source_of(std::span<const float> samples);

}  // namespace ortune
