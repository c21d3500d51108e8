#include "tasks/transcribe/speech_pipeline.h"

#include <algorithm>
#include <map>

#include "tasks/transcribe/window_batch.h"

namespace ortune {
namespace {

/// With more rows, a step's time is all in their own keys and values, and only memory grows.
constexpr int kMostRows = 16;

std::size_t divide_up(std::size_t count, std::size_t parts) { return (count + parts - 1) / parts; }

}  // namespace

struct SpeechPipeline::Clip {
  Heard heard;
  std::unique_ptr<Recording> recording;
};

/// Hands out the clips of a job, and puts their results back in order.
class SpeechPipeline::Queue {
 public:
  Queue(const SpeechJob& job, std::size_t streams, std::size_t rows)
      : job_(job),
        // Equal shares, so that the streams end together.
        rows_(divide_up(job.count, streams * divide_up(job.count, streams * rows))) {}

  [[nodiscard]] const SpeechJob& job() const { return job_; }
  [[nodiscard]] std::size_t rows() const { return rows_; }

  std::optional<std::size_t> take() {
    const std::size_t index = next_++;
    return index < job_.count && !failed ? std::optional(index) : std::nullopt;
  }

  void deliver(Heard heard) {
    const std::scoped_lock lock(mutex_);
    waiting_[heard.result.index] = std::move(heard);
    while (!failed && waiting_.contains(delivered_)) {
      job_.on_result(std::move(waiting_.extract(delivered_).mapped()));
      ++delivered_;
    }
  }

  std::atomic<bool> failed = false;

 private:
  const SpeechJob& job_;
  std::size_t rows_;
  std::atomic<std::size_t> next_ = 0;
  std::mutex mutex_;
  std::map<std::size_t, Heard> waiting_;
  std::size_t delivered_ = 0;
};

SpeechPipeline::SpeechPipeline(Context context, SpeechSpec spec, const SessionOptions& session,
                               CallObserver observer)
    : context_(std::move(context)),
      spec_(std::move(spec)),
      network_(context_, spec_, session, std::move(observer)),
      rows_(configuration().settings.batch > 0 ? std::min(configuration().settings.batch, kMostRows)
                                               : kMostRows),
      likely_language_(spec_.tokens.start + 1),
      streams_(configuration().settings.streams) {}

bool SpeechPipeline::advance(Queue& queue, Clip& clip) const {
  ClipResult& result = clip.heard.result;
  try {
    if (!clip.recording) {
      clip.recording = std::make_unique<Recording>(context_, spec_, queue.job().open(result.index),
                                                   queue.job().on_segment, queue.job().options);
    }
    if (clip.recording->next_window()) return true;
    result.transcript = clip.recording->finish();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) throw;
    result.error = error;
  }
  queue.deliver(std::move(clip.heard));
  return false;
}

void SpeechPipeline::serve(Queue& queue, DecoderCache& cache) {
  const Decoding decoding{context_, spec_, network_, likely_language_, queue.job().forced_tokens};
  std::list<Clip> clips;
  while (!queue.failed) {
    clips.remove_if([&](Clip& clip) { return !advance(queue, clip); });
    while (clips.size() < queue.rows()) {
      const auto index = queue.take();
      if (!index) break;
      clips.emplace_back().heard.result.index = *index;
      if (!advance(queue, clips.back())) clips.pop_back();
    }
    if (clips.empty()) return;

    std::vector<Recording*> recordings;
    for (const Clip& clip : clips) recordings.push_back(clip.recording.get());
    const std::vector<Hypothesis> hypotheses = decode_windows(decoding, cache, recordings);
    for (auto hypothesis = hypotheses.begin(); Clip& clip : clips) {
      if (queue.job().keep_logits) {
        std::ranges::copy(hypothesis->logits(), std::back_inserter(clip.heard.logits));
      }
      clip.recording->accept(*hypothesis++);
    }
  }
}

void SpeechPipeline::serve(Queue& queue) try {
  std::list<DecoderCache> own;
  std::unique_lock lock(mutex_);
  if (idle_caches_.empty()) idle_caches_.push_back(network_.make_cache(rows_));
  own.splice(own.end(), idle_caches_, idle_caches_.begin());
  lock.unlock();
  serve(queue, own.front());
  lock.lock();
  idle_caches_.splice(idle_caches_.begin(), own);
} catch (...) {
  queue.failed = true;
  throw;
}

void SpeechPipeline::run(const SpeechJob& job) {
  if (job.count == 0) return;
  const std::size_t streams = std::min<std::size_t>(job.count, configuration().settings.streams);
  Queue queue(job, streams, rows_);
  streams_.run(streams, [&](std::size_t /*stream*/) { serve(queue); });
}

std::vector<Heard> SpeechPipeline::hear(std::span<const std::vector<float>> clips,
                                        std::size_t forced_tokens) {
  std::vector<Heard> all;
  run({.count = clips.size(),
       .open = [&](std::size_t index) { return source_of(clips[index]); },
       .on_result =
           [&](Heard heard) {
             if (heard.result.error) throw Error(*heard.result.error);
             all.push_back(std::move(heard));
           },
       .keep_logits = true,
       .forced_tokens = forced_tokens});
  return all;
}

}  // namespace ortune
