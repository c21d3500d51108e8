#pragma once

#include "tasks/transcribe/speech_model.h"
#include "tasks/transcribe/task.h"
#include "tasks/transcribe/voice_detector.h"

namespace ortune {

/// A loaded speech model. Each stream takes a few clips at a time, and recognises an utterance of
/// each together. A row is complete when its clip has no more.
class LoadedSpeech : public LoadedTask {
 public:
  LoadedSpeech(const Context& context, const Task& task, std::shared_ptr<const SpeechModel> model,
               const TranscribeOptions& own, const LoadOptions& options);

  /// An Error from opening or reading audio fails that row alone: its finish() throws it.
  [[nodiscard]] Call call(const OptionValues& options) override;
  [[nodiscard]] std::string describe() const override;

  [[nodiscard]] const SpeechModel& model() const { return *model_; }
  /// For a CTC model, those of its only graph.
  [[nodiscard]] const std::vector<std::string>& decoder_providers() const;

  std::vector<Batch> batch(std::span<const std::size_t> costs, bool others_busy) override;
  void run_batch(std::span<Row* const> rows) override;

 private:
  std::shared_ptr<const SpeechModel> model_;
  Context context_;
  bool times_words_ = model_->modules.times_words();
  std::unique_ptr<Recogniser> recogniser_;
  std::unique_ptr<VoiceDetector> detector_;  ///< May be null.
  std::unique_ptr<Streams> readers_;
};

}  // namespace ortune
