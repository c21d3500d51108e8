#pragma once

#include <atomic>
#include <list>
#include <mutex>

#include "tasks/transcribe/network.h"
#include "tasks/transcribe/task.h"

namespace ortune {

/// A loaded Whisper model. Each stream takes a few clips at a time, encodes a window of each, and
/// decodes those together. A row is complete when its clip has no more windows.
class LoadedSpeech : public LoadedTask, private Stages {
 public:
  LoadedSpeech(const Context& context, const TranscribeTask& task, const SessionOptions& session);

  [[nodiscard]] const TranscribeTask& task() const override { return *task_; }
  [[nodiscard]] const Configuration& configuration() const override {
    return network_.configuration();
  }
  [[nodiscard]] Pipeline& pipeline() override { return pipeline_; }
  [[nodiscard]] Call call(const OptionValues& options) override;
  [[nodiscard]] std::string describe() const override;

  /// An Error from opening or reading the audio fails this row alone: its finish() throws it.
  [[nodiscard]] static std::unique_ptr<Row> prepare(AudioStream audio, const ClipOptions& options);
  [[nodiscard]] std::vector<std::string> languages() const;
  [[nodiscard]] const Network& network() const { return network_; }
  [[nodiscard]] std::string fingerprint(const ClipOptions& options) const;

 private:
  std::vector<Batch> batch(std::span<const std::size_t> costs, bool others_busy) override;
  void run(std::span<Row* const> rows) override;

  std::shared_ptr<const TranscribeTask> task_;
  Context context_;
  Network network_;
  std::size_t most_rows_;
  std::atomic<Token> likely_language_;
  std::mutex mutex_;
  std::list<DecoderCache> idle_caches_;
  Pipeline pipeline_;
};

}  // namespace ortune
