#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <mutex>
#include <vector>

#include "pipeline/streams.h"
#include "tasks/transcribe/network.h"
#include "tasks/transcribe/recording.h"

namespace ortune {

/// A clip's result, with the numbers behind it.
struct Heard {
  ClipResult result;
  std::vector<float> logits;  ///< Of the chosen tokens; only with SpeechJob::keep_logits.
};

struct SpeechJob {
  std::size_t count = 0;
  std::function<AudioSource(std::size_t)> open;  ///< From any thread.
  std::function<void(Heard)> on_result;          ///< In order, one call at a time.
  Recording::OnSegment on_segment;               ///< For a single clip.
  ClipOptions options;
  bool keep_logits = false;
  /// If not 0, each window is fed so many preset tokens, and the logits kept are the highest at
  /// each step. Sound that is no speech then still gives the decoder steady work and comparable
  /// numbers.
  std::size_t forced_tokens = 0;
};

/// Takes clips through a loaded Whisper model. Each stream takes a few clips at a time, encodes a
/// window of each, and decodes those together. Safe to call from several threads.
class SpeechPipeline {
 public:
  SpeechPipeline(Context context, SpeechSpec spec, const SessionOptions& session,
                 CallObserver observer = {});

  void run(const SpeechJob& job);
  /// With their logits. Throws the first clip's error.
  std::vector<Heard> hear(std::span<const std::vector<float>> clips, std::size_t forced_tokens = 0);

  [[nodiscard]] const SpeechSpec& spec() const { return spec_; }
  [[nodiscard]] const Network& network() const { return network_; }
  [[nodiscard]] const Configuration& configuration() const { return network_.configuration(); }

 private:
  class Queue;
  struct Clip;

  void serve(Queue& queue);
  void serve(Queue& queue, DecoderCache& cache);
  /// Whether it has another window; if not, its result is delivered.
  bool advance(Queue& queue, Clip& clip) const;

  Context context_;
  SpeechSpec spec_;
  Network network_;
  std::size_t rows_;
  std::atomic<Token> likely_language_;
  std::mutex mutex_;
  std::list<DecoderCache> idle_caches_;
  Streams streams_;
};

}  // namespace ortune
