#pragma once

#include <atomic>
#include <list>
#include <mutex>

#include "tasks/transcribe/network.h"
#include "tasks/transcribe/task.h"

namespace ortune {

/// A loaded Whisper model. Each stream takes a few clips at a time, encodes a window of each, and
/// decodes those together. A row is complete when its clip has no more windows.
class LoadedSpeech : public LoadedTask {
 public:
  LoadedSpeech(const Context& context, const Task& task, SpeechSpec spec,
               const SessionOptions& session);

  /// An Error from opening or reading audio fails that row alone: its finish() throws it.
  [[nodiscard]] Call call(const OptionValues& options) override;
  [[nodiscard]] std::string describe() const override;

  [[nodiscard]] const SpeechSpec& spec() const { return spec_; }
  [[nodiscard]] const Network& network() const { return network_; }

  std::vector<Batch> batch(std::span<const std::size_t> costs, bool others_busy) override;
  void run_batch(std::span<Row* const> rows) override;

 private:
  SpeechSpec spec_;
  Context context_;
  Network network_;
  std::size_t most_rows_ = 0;
  std::atomic<Token> likely_language_;
  std::mutex mutex_;
  std::list<DecoderCache> idle_caches_;
};

}  // namespace ortune
